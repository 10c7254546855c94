package command_test

import (
	"crypto/sha1"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/internal/inprocess"
	"sluice/internal/testbed"
	"sluice/resp/command"
)

func sha1Hex(source string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(source))) }

func scriptClient(t *testing.T, timeout time.Duration) *testbed.Client {
	return testbed.Dial(t, inprocess.Start(t, inprocess.Options{ScriptTimeout: timeout}))
}

func expectScript(t *testing.T, client *testbed.Client, source, part string) {
	t.Helper()
	if got := client.Do("EVAL", source, "0").String(); !strings.Contains(got, part) {
		t.Errorf("%.100s\n got %.200s\nwant %s", source, got, part)
	}
}

func TestRecordedScripts(t *testing.T) {
	testbed.RunCases(t, inprocess.Start(t, inprocess.Options{}), "lua-recorded")
}

func TestClassicCounterScript(t *testing.T) {
	const counter = `
		local key = 'limitkey' .. KEYS[1]
		local current = tonumber(redis.call('get', key) or 0)
		if current + 1 > tonumber(ARGV[1]) then return 0 end
		redis.call('INCRBY', key, '1')
		redis.call('expire', key, '100')
		return current + 1`
	client := scriptClient(t, 0)
	for _, want := range []int64{1, 2, 3, 0, 0} {
		if got := client.Must("EVAL", counter, "1", "ann", "3").Int; got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
	if ttl := client.Must("TTL", "limitkeyann").Int; ttl <= 0 {
		t.Errorf("the key's TTL is %d", ttl)
	}
}

func TestWhatScriptsHaveBeyondRedis(t *testing.T) {
	client := scriptClient(t, 0)
	expectScript(t, client, "return redis.call('CL.THROTTLE', 'k', 4, 1, 60)", "[0 5 4 -1 60]")
	expectScript(t, client, "for i = 1, 2 do redis.call('CL.LEAKY', 'q', 5, 1, 50, 'BLOCK') end return 'not held'", "not held")
	expectScript(t, client, "return redis.call('sadd', 's', 1)", "-ERR Unknown Redis command called from script: 'sadd'")
	expectScript(t, client, "local t = redis.call('time') for i = 1, 1e5 do end return t[2] == redis.call('time')[2]", "1")
	expectScript(t, client, `error('a\r\n+b', 0)`, "-ERR a  +b script")
	expectScript(t, client, "\nreturn )", "user_script:2: unexpected symbol near ')'")
}

func TestEveryCommandIsSafeInAScript(t *testing.T) {
	client := scriptClient(t, 0)
	for _, parent := range command.Specs() {
		for _, spec := range append([]*command.Spec{parent}, parent.Subcommands...) {
			for args := strings.Split(spec.Name, "|"); len(args) < 8; args = append(args, "1") {
				reply := client.Do(append([]string{"EVAL", "redis.pcall(unpack(ARGV)) return 1", "0"}, args...)...)
				if reply.Int != 1 {
					t.Errorf("%v: %s", args, reply)
				}
			}
		}
	}
}

func TestScriptsLeaveNothingBehind(t *testing.T) {
	client := scriptClient(t, 0)
	client.Must("EVAL", `KEYS.x = 1 setmetatable(ARGV, {}) redis.setresp(3) redis.call('select', 2) redis.call('set', 'k', 1)
		cjson.encode_number_precision(2)`, "1", "key", "arg")
	expectScript(t, client, "return {type(next(KEYS)), type(getmetatable(ARGV)), type(redis.call('get', 'k')), cjson.encode(1.234)}",
		"[nil nil boolean 1.234]")
}

func TestEndlessScriptsRunOutOfTime(t *testing.T) {
	const endless = "while true do end"
	client := scriptClient(t, 200*time.Millisecond)
	client.Must("SCRIPT", "LOAD", endless)
	expectScript(t, client, "\nwhile true do end", "-ERR script exceeded its time budget script: "+sha1Hex("\nwhile true do end")+", on @user_script:2.")
	expectScript(t, client, "while true do pcall(function() while true do redis.pcall('get', 'k') end end) end", "time budget")

	commands := [][]string{{"MULTI"}}
	for range 10_000 { // which share one budget, or the test would time out
		commands = append(commands, []string{"EVAL", endless, "0"})
	}
	replies := client.Pipeline(append(commands, []string{"EXEC"})...)
	ran := replies[len(replies)-1].Items
	if !strings.Contains(ran[1].Text, "time budget") || !strings.Contains(ran[9_999].Text, "ran out of time") {
		t.Errorf("got %s, and last %s", ran[1], ran[9_999])
	}
	expectScript(t, client, "return 'alive'", "alive")
}

func TestAFlushCountsTheTableThatItLeavesBehind(t *testing.T) {
	client := scriptClient(t, time.Minute)
	expectScript(t, client, "for i = 1, 5000 do redis.call('set', 'k', i) redis.call('flushdb') end", "write budget")
	expectScript(t, client, "for i = 1, 1000 do redis.call('set', 'k', i) redis.call('flushall') end return 'fits'", "fits")
}

// Each copy of a large reply holds up the whole process, and can cost a leader its place.
func TestAGrowingReplyIsSeldomCopied(t *testing.T) {
	client := scriptClient(t, time.Minute)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	expectScript(t, client, "local t = {('x'):rep(100), 1} for i = 1, 50 do t = {t, t} end return t", "larger than 64 MB")
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 3*64<<20 {
		t.Errorf("a reply of 64 MB took %d MB", allocated>>20)
	}
}

func TestScriptsRunOutOfOtherBudgets(t *testing.T) {
	client := scriptClient(t, time.Minute)
	for source, part := range map[string]string{
		"return ('x'):rep(2^30)": "memory budget of 128 MiB",
		"local v = ('x'):rep(1e5) for i = 1, 1e9 do pcall(redis.call, 'set', 'k', v) end": "write budget of 32 MiB",
		"while true do redis.pcall('del', 'k') end":                                       "write budget",
		"redis.call('set', 'k', ('x'):rep(2^24 + 1))":                                     "16 MB each",
		"local t = {} t[1] = t return t":                                                  "nested over 1000 deep",
		"local t = {} t.map = {[t] = t} return t":                                         "nested over 1000 deep",
		"local t = {('x'):rep(1e6)} for i = 1, 50 do t = {t, t} end return t":             "larger than 64 MB",
		"return " + strings.Repeat("{", 100_000):                                          "too many syntax levels",
		strings.Repeat(" ", 1<<20+1):                                                      "source is longer than",
	} {
		expectScript(t, client, source, part)
		expectScript(t, client, "return redis.call('set', 'k', 1)", "OK")
	}
}

func TestSentScriptsGoOldestFirstAndLoadedOnesStay(t *testing.T) {
	client := scriptClient(t, 0)
	source := func(i int) string { return "return " + strconv.Itoa(i) }
	sendAll := func(from, to int, command func(source string) []string) (last testbed.Reply) {
		var commands [][]string
		for i := from; i < to; i++ {
			commands = append(commands, command(source(i)))
		}
		return client.Pipeline(commands...)[to-from-1]
	}
	eval := func(source string) []string { return []string{"EVAL", source, "0"} }
	load := func(source string) []string { return []string{"SCRIPT", "LOAD", source} }

	sendAll(0, 2, eval)
	sendAll(0, 1, load)
	sendAll(2, 2002, eval)
	client.Expect("SCRIPT EXISTS "+sha1Hex(source(0))+" "+sha1Hex(source(1))+" "+sha1Hex(source(2)), "[1 0 1]")
	client.Expect("EVALSHA "+sha1Hex(source(1))+" 0", "-NOSCRIPT...")

	testbed.Check(t, sendAll(1, 10_000, load).Err())
	if reply := sendAll(10_000, 10_001, load); reply.Err() == nil {
		t.Errorf("loading past the limit gave %s", reply)
	}
	testbed.Check(t, sendAll(0, 1, load).Err())
	for i := range 100 { // most of which have left the cache of compiled forms
		client.Expect("EVALSHA "+sha1Hex(source(i))+" 0", strconv.Itoa(i))
	}
}
