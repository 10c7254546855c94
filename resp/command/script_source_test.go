package command

import (
	"strings"
	"testing"
	"time"

	"sluice/resp"
	"sluice/store"
)

func TestScriptSourcesFollowTheStore(t *testing.T) {
	expect := func(e *Executor, state *store.Store, want string, words ...string) {
		t.Helper()
		var args resp.Command
		for _, word := range words {
			args = append(args, []byte(word))
		}
		spec, _ := Resolve(args)
		unit := &Unit{Out: &resp.Writer{}, Calls: []Call{{Spec: spec, Args: args}}}
		if e.Run(state, unit, time.Now().Add(time.Minute)); !strings.HasPrefix(string(unit.Out.Buf), want) {
			t.Errorf("%q: got %q, want %q", words, unit.Out.Buf, want)
		}
	}
	sha := func(source string) string {
		sha := hashScript([]byte(source))
		return string(sha[:])
	}
	leader, follower, onLeader, onFollower := store.New(), store.New(), &Executor{}, &Executor{}
	leader.Speculate()
	expect(onLeader, leader, ":1", "eval", "return 1", "0")
	expect(onLeader, leader, "$40", "script", "load", "return 2")
	if err := follower.Apply(leader.Seal(nil)); err != nil {
		t.Fatal(err)
	}
	leader.Commit()
	expect(onFollower, follower, ":1", "evalsha", sha("return 1"), "0")
	expect(onFollower, follower, ":2", "evalsha", sha("return 2"), "0")

	writes := leader.Writes()
	expect(onLeader, leader, ":1", "eval", "return 1", "0")
	expect(onLeader, leader, ":2", "eval", "return 2", "0")
	expect(onLeader, leader, "$40", "script", "load", "return 2")
	if leader.Writes() != writes {
		t.Error("a known script was written again")
	}

	expect(onLeader, leader, ":3", "eval", "return 3", "0")
	leader.Rollback()
	expect(onLeader, leader, "-NOSCRIPT", "evalsha", sha("return 3"), "0")
}
