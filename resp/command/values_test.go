package command

import (
	"fmt"
	"strings"
	"testing"

	"sluice/resp"
	"sluice/store"
)

// integration/differential compares these commands with Redis. Here is what that cannot see: exact
// times, limits, and limiters' keys.

func TestKeyLivesThroughItsLastMillisecond(t *testing.T) {
	newLimitRig(t).script(`
		+700us
		SET k v PX 2 => OK
		PTTL k => 2
		+299us
		PTTL k => 2
		+1us
		PTTL k => 1
		+1999us
		PTTL k => 0
		GET k => v
		+1us
		PTTL k => -2
		SETEX k 10 v => OK
		+500ms
		TTL k => 10
		+1ms
		TTL k => 9
		PEXPIRE k 9499 GT => 0
		PEXPIRE k 9499 LT => 0
		PEXPIRE k 9500 GT => 1
		PEXPIRE k 0 => 1
		EXISTS k => 0
		HSET h a 1 => 1
		PEXPIRE h 1 => 1
		+2ms
		HINCRBY h a 1 => 1
		TTL h => -1`)
}

func TestFarExpiriesStayExact(t *testing.T) {
	r := newLimitRig(t)
	for _, millis := range []int64{farMillis - 1, farMillis, farMillis + 1, 9_223_372_036_854_776, 9_000_000_000_000_000_000} {
		r.script(fmt.Sprintf("SET k v PXAT %d => OK\nPEXPIRETIME k => %[1]d", millis))
	}
	r.script(`
		PEXPIREAT k 9223372036854775807 => 1
		EXPIRETIME k => 9153073661421288
		PEXPIRE k 9223372036854775807 => ERR invalid expire time in 'pexpire' command`)
}

func TestLimiterKeysAmongValues(t *testing.T) {
	newLimitRig(t).script(`
		+1us
		CL.THROTTLE t 0 1 60 => 0 1 0 -1 60
		CL.ACQUIRE a 1 60 me => 0...
		TYPE t => string
		TYPE a => zset
		PTTL t => 60000
		GET t => WRONGTYPE...
		INCR t => WRONGTYPE...
		ZCARD a => WRONGTYPE...
		MGET t a => nil nil
		RENAME t u => OK
		CL.THROTTLE u 0 1 60 => 1 1 0 60 60
		SET u 1 => OK
		CL.THROTTLE u 0 1 60 => WRONGTYPE...`)
}

func TestFullNodeKeepsItsKeysWorking(t *testing.T) {
	r := newLimitRig(t)
	r.script("SET n 1 => OK\nHSET h a 1 => 1\nZADD z 1 a => 1\nRPUSH l a => 1\nSET big " + strings.Repeat("x", 1<<20) + " => OK")
	r.executor.MaxMemory = r.store.Bytes()
	for _, line := range []string{
		"SET new 1", "SETNX new 1", "SETEX new 9 1", "GETSET new 1", "MSET n 9 new 1", "INCR new", "INCRBYFLOAT new 1", "INCREX new",
		"HSET new a 1", "HSETNX new a 1", "HINCRBY new a 1", "ZADD new 1 a", "ZINCRBY new 1 a", "LPUSH new a",
	} {
		r.script(line + " => OOM...")
	}
	r.script(`
		EXISTS new => 0
		INCR n => 2
		HSET h b 1 => 1
		ZADD z 2 b => 1
		RPUSH l ` + strings.Repeat("x", 200<<10) + ` => 2
		RPUSH l past-the-grace => OOM...
		RENAME n longer => OOM...
		INCR n => 3
		EXPIRE n 9 => 1
		ZREM z a => 1
		DEL big => 1
		SET new 1 => OK`)
}

func TestOverlongKeysAreRefused(t *testing.T) {
	longest := strings.Repeat("k", MaxKeyBytes)
	newLimitRig(t).script(strings.ReplaceAll(`
		SET @ 1 => OK
		SET @x 1 => `+errKeyTooLong+`
		MSET a 1 @x 1 => `+errKeyTooLong+`
		RENAME @ @x => `+errKeyTooLong+`
		EXISTS a @ @x => 1
		KEYS @ => ERR pattern is longer than 1024 bytes`, "@", longest))
}

func TestOversizedPopLosesNothing(t *testing.T) {
	r, element := newLimitRig(t), make([]byte, resp.MaxArgumentBytes)
	for range MaxReplyBytes / len(element) {
		r.run(Call{Spec: Lookup([]byte("rpush")), Args: resp.Command{nil, []byte("l"), element}})
	}
	r.script("LPOP l 4 => " + errReplyTooLarge + "\nLLEN l => 4")
}

// The rig's deadline has always passed.
func TestLateWorkIsRefused(t *testing.T) {
	r := newLimitRig(t)
	r.script("KEYS * => ERR 'keys' ran out of time...")
	var transaction Transaction
	for range commandsPerClockRead + 1 {
		transaction.Calls = append(transaction.Calls, r.call("INCR n"))
	}
	r.run(Call{Spec: execSpec, Transaction: &transaction})
	if want := fmt.Sprint(commandsPerClockRead, " ", errTransactionLate); !strings.HasSuffix(r.reply(), want) {
		t.Errorf("got %s", r.reply())
	}
	r.script(fmt.Sprint("GET n => ", commandsPerClockRead))
}

var everydayCommands = []string{
	"GET s", "SET s 1 EX 60", "SET s 1 NX PX 60000", "MSET s 1 n 1", "MGET s n", "INCR n", "INCRBYFLOAT f 0.5", "INCREX n UBOUND 1000000 EX 60 ENX",
	"EXPIRE s 60", "PTTL s", "EXISTS s", "HSET h a 1 b 2", "HMGET h a b", "HGETALL h", "HINCRBY h a 1", "HINCRBYFLOAT h a 0.5",
	"ZINCRBY z 1.5 a", "ZADD z 1700000000.25 a", "ZRANGE z 0 -1 WITHSCORES", "ZCOUNT z -inf (5", "ZREMRANGEBYSCORE z 0 0.5", "ZRANK z b",
	"ZREVRANGEBYSCORE large +inf 0 LIMIT 0 2", "ZSCORE large m7", "LINDEX l -1", "LRANGE l 0 -1", "LTRIM l 0 9",
}

func newValuesRig(t testing.TB) *limitRig {
	r := newLimitRig(t)
	r.script("SET s 1 => OK\nHSET h a 1 b 2 => 2\nZADD z 1 a 2 b => 2\nRPUSH l a b => 2")
	for i := range 200 {
		r.script(fmt.Sprintf("ZADD large %d m%[1]d => 1", i))
	}
	return r
}

func TestEverydayCommandsDoNotAllocate(t *testing.T) {
	for _, line := range everydayCommands {
		r := newValuesRig(t)
		call := r.call(line)
		if allocations := testing.AllocsPerRun(200, func() { r.run(call) }); allocations > 0 || r.unit.Out.Buf[0] == '-' {
			t.Errorf("%s: %v allocations, reply %s", line, allocations, r.reply())
		}
	}
}

func BenchmarkValues(b *testing.B) {
	for _, line := range everydayCommands {
		b.Run(line, func(b *testing.B) {
			r := newValuesRig(b)
			for call := r.call(line); b.Loop(); {
				r.run(call)
			}
		})
	}
}

func FuzzValueCommands(f *testing.F) {
	for _, line := range everydayCommands {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := newValuesRig(t)
		for line := range strings.SplitSeq(text, ";") {
			if len(limitWords(line)) == 0 {
				continue
			}
			call := r.call(line)
			if call.Spec == nil || !strings.Contains("generic string hash list sorted-set", call.Spec.Group) {
				continue
			}
			r.run(call)
			if _, rest, ok := resp.CutReply(r.unit.Out.Buf); !ok || len(rest) > 0 {
				t.Fatalf("%s: not one reply: %q", line, r.unit.Out.Buf)
			}
			if item := r.store.Find(0, []byte("z")); item.Kind == store.SortedSet && item.Len() == 0 {
				t.Fatalf("%s left an empty set", line)
			}
		}
	})
}
