// Package differential_test sends the same generated commands to sluice and to Redis, and compares the replies.
package differential_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"sluice/internal/inprocess"
	"sluice/internal/testbed"
)

var seeds = flag.Uint64("seeds", 48, "how many sequences of commands to compare")

// Both servers answer a command within this long of each other, or the test has timed out anyway.
var clockSlack = testbed.Patience

func startRedis(t *testing.T) string {
	// Redis keeps a hash in order of arrival only while it is small, and sluice always.
	return testbed.StartRedis(t, testbed.Redis88, "--hash-max-listpack-entries", "10000", "--hash-max-listpack-value", "10000").Addr
}

func TestCommandsInMemory(t *testing.T) {
	sluice, redis, count := inprocess.Start(t, inprocess.Options{}), startRedis(t), *seeds
	if testing.Short() {
		count /= 4
	}
	eachSeed(t, count, func(t *testing.T, g *generator, protocol string) {
		first := dialBoth(t, sluice, redis, protocol)
		compareSequence(t, g, first, dialBoth(t, sluice, redis, protocol))
		compareStored(t, first)
	})
}

// A follower's replies come from the leader's store. A change of leader then shows what was replicated.
func TestCommandsThroughAFollower(t *testing.T) {
	if testing.Short() {
		t.Skip("only drives other processes")
	}
	cluster, redis := testbed.StartCluster(t, 3, "--snapshot-after", "256KB", "--election-timeout", "500ms"), startRedis(t)
	eachSeed(t, *seeds/4, func(t *testing.T, g *generator, protocol string) {
		leader, follower := cluster.Leader().Addr, cluster.Follower().Addr
		first := dialBoth(t, follower, redis, protocol)
		compareSequence(t, g, first, dialBoth(t, leader, redis, protocol))
		if output, code := testbed.Exec(t, testbed.Binary(t), "transfer", "--addr", leader, follower); code != 0 {
			t.Fatal(output)
		}
		compareStored(t, first)
	})
}

func eachSeed(t *testing.T, seeds uint64, run func(t *testing.T, g *generator, protocol string)) {
	families := [][]string{
		slices.Concat(keyForms, stringForms, hashForms, listForms, sortedSetForms, lexForms),
		slices.Concat(keyForms, stringForms), hashForms, listForms, sortedSetForms, lexForms,
	}
	for seed := range seeds {
		variant := int(seed) / len(families)
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), forms: families[int(seed)%len(families)], members: []int{4, 150}[variant%2]}
		protocol := []string{"2", "3"}[(int(seed)+variant/2)%2]
		t.Run(fmt.Sprintf("seed %d RESP%s", seed, protocol), func(t *testing.T) { run(t, g, protocol) })
	}
}

// compareSequence interleaves two connections in pipelines of any length, so that each cuts into the
// other's transactions and watches.
func compareSequence(t *testing.T, g *generator, first, second *twin) {
	first.compare(t, [][]string{{"flushall"}})
	twins, scripts := []*twin{first, second}, [][][]string{g.script(1200), g.script(300)}
	for len(scripts[0])+len(scripts[1]) > 0 {
		turn := g.IntN(2)
		length := min(len(scripts[turn]), 1+g.IntN([]int{40, 10}[turn]))
		twins[turn].compare(t, scripts[turn][:length])
		scripts[turn] = scripts[turn][length:]
	}
}

func compareStored(t *testing.T, both *twin) {
	for _, db := range []string{"0", "1"} {
		dump := [][]string{{"select", db}, {"keys", "*"}}
		for key := range strings.SplitSeq(vocabularies["key"]+"|lex", "|") {
			dump = append(dump, []string{"pexpiretime", key}, []string{"get", key}, []string{"hgetall", key},
				[]string{"lrange", key, "0", "-1"}, []string{"zrange", key, "0", "-1", "withscores"})
		}
		both.compare(t, dump)
	}
}

// twin is one connection to each server.
type twin struct {
	sluice, redis *testbed.Client
	sent          [][]string
}

func dialBoth(t *testing.T, sluice, redis, protocol string) *twin {
	both := &twin{sluice: testbed.Dial(t, sluice), redis: testbed.Dial(t, redis)}
	both.sluice.Must("hello", protocol)
	both.redis.Must("hello", protocol)
	return both
}

func (w *twin) compare(t *testing.T, commands [][]string) {
	t.Helper()
	got, want := w.sluice.Pipeline(commands...), w.redis.Pipeline(commands...)
	for i, command := range commands {
		if w.sent = append(w.sent, command); !alike(command[0], got[i], want[i]) {
			t.Fatalf("%.40q\nsluice: %.400q\nRedis:  %.400q\nafter %.300s", command, got[i].Raw, want[i].Raw,
				fmt.Sprintf("%.20q", w.sent[max(len(w.sent)-6, 0):len(w.sent)-1]))
		}
	}
}

func alike(name string, got, want testbed.Reply) bool {
	if bytes.Equal(got.Raw, want.Raw) || got.Kind != want.Kind || want.Err() != nil {
		return bytes.Equal(got.Raw, want.Raw)
	}
	apart := max(got.Int-want.Int, want.Int-got.Int)
	switch name {
	case "ttl", "expiretime":
		return min(got.Int, want.Int) > 0 && apart <= int64(clockSlack.Seconds())
	case "pttl", "pexpiretime":
		return min(got.Int, want.Int) > 0 && apart <= clockSlack.Milliseconds()
	case "keys":
		return slices.Equal(sortedTexts(got), sortedTexts(want))
	case "scan":
		return got.Items[0].Text == want.Items[0].Text && alike("keys", got.Items[1], want.Items[1])
	}
	return false
}

func sortedTexts(reply testbed.Reply) (texts []string) {
	for _, item := range reply.Items {
		texts = append(texts, item.Text)
	}
	slices.Sort(texts)
	return texts
}
