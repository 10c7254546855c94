package command

import (
	"os"
	"testing"
	"time"

	"sluice/resp"
	"sluice/store"
)

// A sliding log, as libraries write it.
const slidingLogScript = `
	local key, limit, window = KEYS[1], tonumber(ARGV[1]), tonumber(ARGV[3])
	local time = redis.call('TIME')
	local now = time[1] * 1000000 + time[2]
	redis.call('ZREMRANGEBYSCORE', key, '-inf', now - window)
	local used = redis.call('ZCARD', key)
	if used >= limit then return {0, tostring(used)} end
	redis.call('ZADD', key, now, string.format('%d:%d', now, used))
	redis.call('PEXPIRE', key, window)
	return {1, tostring(used + 1)}`

// A token bucket in a hash.
const hashBucketScript = `
	local function clamp(n, most) return math.min(math.max(n, 0), most) end
	local state, time = {}, redis.call('TIME')
	local now, fields = time[1] + time[2] / 1e6, redis.call('HGETALL', KEYS[1])
	for i = 1, #fields, 2 do state[fields[i]] = tonumber(fields[i + 1]) end
	local tokens = clamp((state.tokens or 1 / 0) + (now - (state.at or now)) * ARGV[2], tonumber(ARGV[1]))
	redis.call('HSET', KEYS[1], 'tokens', clamp(tokens - 1, tokens), 'at', now)
	redis.call('EXPIRE', KEYS[1], ARGV[3])
	return {tokens >= 1 and 1 or 0, 'left ' .. tokens}`

// limiterScripts returns a function for each script that runs it once, 10 µs after the last.
func limiterScripts(t testing.TB) map[string]func() {
	gcra, err := os.ReadFile("../../integration/testdata/gcra.lua")
	if err != nil {
		t.Fatal(err)
	}
	runs := map[string]func(){}
	for name, source := range map[string]string{"gcra": string(gcra), "log": slidingLogScript, "hash": hashBucketScript} {
		executor, state, sha, started := &Executor{ScriptTimeout: time.Hour}, store.New(), hashScript([]byte(source)), time.Now()
		args := resp.Command{[]byte("eval"), []byte(source), []byte("1"), []byte("key"), []byte("100"), []byte("6000000"), []byte("60")}
		unit := &Unit{Out: &resp.Writer{}, Calls: []Call{{Spec: Lookup([]byte("eval")), Args: args}}}
		state.SetTime(started.UnixMicro())
		runs[name] = func() {
			unit.Out.Reset()
			state.SetTime(state.Now() + 10)
			if executor.Run(state, unit, started); unit.Out.Buf[0] != '*' {
				t.Fatalf("%s: %s", name, unit.Out.Buf)
			}
		}
		runs[name]()
		unit.Calls[0].Spec, args[1] = Lookup([]byte("evalsha")), sha[:]
	}
	return runs
}

func TestLimiterScriptsDoNotAllocate(t *testing.T) {
	runs := limiterScripts(t)
	for _, name := range []string{"gcra", "hash"} { // the store allocates for a log as it grows
		if allocations := testing.AllocsPerRun(1000, runs[name]); allocations > 0 {
			t.Errorf("%s allocates %v times a run", name, allocations)
		}
	}
}

func BenchmarkLimiterScripts(b *testing.B) {
	for name, run := range limiterScripts(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
