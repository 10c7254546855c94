package command_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"sluice/internal/inprocess"
	"sluice/internal/testbed"
)

var (
	luaSeed     = flag.Uint64("lua.seed", 1, "the seed of the first generated Lua program")
	luaPrograms = flag.Uint64("lua.programs", 500, "how many Lua programs to generate")
)

// scriptPair is a connection to sluice and one to Redis.
type scriptPair struct {
	t           *testing.T
	ours, redis *testbed.Client
}

func inBothProtocols(t *testing.T, test func(pair scriptPair)) {
	ours, redis := inprocess.Start(t, inprocess.Options{}), testbed.StartRedis(t, testbed.Redis88).Addr
	for _, protocol := range []string{"2", "3"} {
		t.Run("RESP"+protocol, func(t *testing.T) {
			pair := scriptPair{t, testbed.Dial(t, ours), testbed.Dial(t, redis)}
			pair.ours.Must("HELLO", protocol)
			pair.redis.Must("HELLO", protocol)
			test(pair)
		})
	}
}

// compare reports whether both give the same bytes, and shows where they part if not.
func (p scriptPair) compare(args ...string) bool {
	p.t.Helper()
	got, want := p.ours.Do(args...).Raw, p.redis.Do(args...).Raw
	if bytes.Equal(got, want) {
		return true
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	from := max(same-100, 0)
	p.t.Errorf("%s\n got %.250q\nwant %.250q", strings.Join(args, " "), got[from:], want[from:])
	return false
}

func TestScriptsAnswerAsRedisDoes(t *testing.T) {
	corpus, err := os.ReadFile("testdata/scripts.txt")
	testbed.Check(t, err)
	inBothProtocols(t, func(pair scriptPair) {
		for line := range strings.Lines(string(corpus)) {
			pair.compare("EVAL", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "¶", "\n"), "0")
		}
	})
}

func TestGeneratedScriptsAnswerAsRedisDoes(t *testing.T) {
	inBothProtocols(t, func(pair scriptPair) {
		failures := 0
		for seed := *luaSeed; seed < *luaSeed+*luaPrograms && failures < 5; seed++ {
			program := generateLua(rand.New(rand.NewPCG(seed, 0)), "program", 6+int(seed%4))
			if !pair.compare("EVAL", program, "1", "key", "17", "x y") {
				pair.t.Logf("that was -lua.seed %d", seed)
				failures++
			}
			if loaded := pair.ours.Do("SCRIPT", "EXISTS", sha1Hex(program)); loaded.String() != "[1]" {
				pair.t.Fatalf("the program of seed %d does not compile: %s", seed, pair.ours.Do("SCRIPT", "LOAD", program))
			}
		}
	})
}

func TestScriptCommandsAnswerAsRedisDoes(t *testing.T) {
	const writer = "return redis.call('set', KEYS[1], ARGV[1])"
	sha := sha1Hex(writer)
	inBothProtocols(t, func(pair scriptPair) {
		for _, command := range [][]string{
			{"SCRIPT", "FLUSH"}, {"EVALSHA", sha, "1", "k", "v"}, {"EVALSHA", "short", "x"}, {"EVALSHA", sha, "x"},
			{"SCRIPT", "LOAD", writer}, {"SCRIPT", "LOAD", "return 'a"}, {"SCRIPT", "EXISTS", sha, "other", "loaded"},
			{"SCRIPT", "EXISTS", strings.ToUpper(sha)}, {"EVALSHA", strings.ToUpper(sha), "1", "k", "v"},
			{"EVALSHA_RO", sha, "1", "k", "v"}, {"EVAL_RO", writer, "1", "k", "v"}, {"EVAL_RO", "return redis.call('get', 'k')", "0"},
			{"EVAL_RO", "#!lua\nreturn 1", "0"}, {"EVAL_RO", "#!lua flags=no-writes\nreturn 1", "0"},
			{"EVAL", writer, "2", "k"}, {"EVAL", writer, "-1"}, {"EVAL", writer, "1.5"}, {"EVAL", writer},
			{"EVAL", "return {KEYS, ARGV}", "2", "a", "", "\x00\xff"},
			{"EVAL", "redis.call('set', 'kept', 1) error('late')", "0"}, {"GET", "kept"},
			{"MULTI"}, {"EVALSHA", sha, "1", "k", "w"}, {"EVAL", "error('x')", "0"}, {"GET", "k"}, {"EXEC"},
			{"FLUSHALL"}, {"SCRIPT", "EXISTS", sha}, {"SCRIPT", "FLUSH", "later"}, {"SCRIPT", "FLUSH", "async"}, {"SCRIPT", "EXISTS", sha},
		} {
			pair.compare(command...)
		}
	})
}
