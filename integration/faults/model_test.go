package faults_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/anishathalye/porcupine"

	"sluice/internal/testbed"
)

// A call is one operation on one object, with what it should do. Every object's state fits an integer,
// and starts at 0.
type call struct {
	commands [][]string
	// model gives the state after the call, and what see should make of its last reply.
	model func(state int64) (after int64, want string)
	see   func(testbed.Reply) string
	// mayDecline, if set, is an outcome that is allowed in any state, and changes none.
	mayDecline string
	// onlyReads is set if a call whose outcome is unknown can be left out of the history.
	onlyReads bool
}

// unknown is the outcome of a call that may take effect at any later time, or never.
const unknown = "?"

var model = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		c, got := input.(*call), output.(string)
		if got == c.mayDecline && got != "" {
			return true, state
		}
		after, want := c.model(state.(int64))
		return got == want || got == unknown, after
	},
	DescribeOperation: func(input, output any) string { return fmt.Sprintf("%q -> %s", input.(*call).commands, output) },
}

// A kind makes the calls on one kind of object.
type kind struct {
	name  string
	write func(key string, random *rand.Rand) *call
	read  func(key string) *call
}

// Limits refill by one in half an hour: not during a run, but twice over if a wrong clock is believed.
const limit = 200

var kinds = []kind{
	limiterKind("throttle", "CL.THROTTLE %s 199 1 1800 %d"),
	limiterKind("bucket", "CL.BUCKET %s 200 1 30m COST %d"),
	limiterKind("sliding", "CL.WINDOW %s 200 30m SLIDING COST %d"),
	limiterKind("all", "CL.ALL WINDOW %[1]s:wide 300 30m SLIDING COST %[2]d AND BUCKET %[1]s 200 1 30m COST %[2]d"),
	{"slots", changeSlots, readSlots},
	{"counter", increment, readNumber},
	{"register", changeRegister, readNumber},
	{"pair", changePair, readPair},
	{"list", push, readList},
}

var unique atomic.Int64

func number(n int64) string { return strconv.FormatInt(n, 10) }

func lines(format string, args ...any) (commands [][]string) {
	for line := range strings.SplitSeq(fmt.Sprintf(format, args...), ";") {
		commands = append(commands, strings.Fields(line))
	}
	return commands
}

func reading(commands [][]string, see func(testbed.Reply) string, want func(state int64) string) *call {
	return &call{commands: commands, see: see, onlyReads: true, model: func(state int64) (int64, string) { return state, want(state) }}
}

func remaining(reply testbed.Reply) string { return reply.Items[2].String() }

// verdict leaves out what a refusal says remains, which the quick refusal may take from a moment ago.
func verdict(reply testbed.Reply) string {
	if reply.Items[0].Int == 1 {
		return "refused"
	}
	return remaining(reply)
}

// limiterKind's state is what has been spent. Nothing refunds, so even a quick refusal must be right.
func limiterKind(name, form string) kind {
	write := func(key string, random *rand.Rand) *call {
		cost := 1 + random.Int64N(2)
		return &call{commands: lines(form, key, cost), see: verdict, model: func(spent int64) (int64, string) {
			if spent+cost > limit {
				return spent, "refused"
			}
			return spent + cost, number(limit - spent - cost)
		}}
	}
	read := func(key string) *call {
		return reading(lines(form, key, 0), remaining, func(spent int64) string { return number(limit - spent) })
	}
	return kind{name, write, read}
}

// The state of slots is a bit for each holder.
const slots, holders = 3, 5

func free(held int64) int64 { return slots - int64(strings.Count(strconv.FormatInt(held, 2), "1")) }

func changeSlots(key string, random *rand.Rand) *call {
	holder := int64(1) << random.IntN(holders)
	if random.IntN(2) == 0 {
		return &call{commands: lines("CL.RELEASE %s %d", key, holder), see: testbed.Reply.String, model: func(held int64) (int64, string) {
			return held &^ holder, number(min(1, held&holder))
		}}
	}
	// The quick refusal may miss a release that has just been acknowledged.
	return &call{commands: lines("CL.ACQUIRE %s %d 30m %d", key, slots, holder), see: verdict, mayDecline: "refused", model: func(held int64) (int64, string) {
		if free(held|holder) < 0 {
			return held, "refused"
		}
		return held | holder, number(free(held | holder))
	}}
}

// readSlots peeks under a limit that is never reached, so that it is never a refusal.
func readSlots(key string) *call {
	return reading(lines("CL.ACQUIRE %s %d 30m peek COST 0", key, slots+10), remaining, func(held int64) string { return number(free(held) + 10) })
}

func orZero(reply testbed.Reply) string { return strings.Replace(reply.String(), "nil", "0", 1) }

func readNumber(key string) *call { return reading(lines("GET %s", key), orZero, number) }

const (
	incrementScript = "local n = (redis.call('GET', KEYS[1]) or 0) + ARGV[1] redis.call('SET', KEYS[1], n) return {ARGV[2], n}"
	swapScript      = "local old = redis.call('GET', KEYS[1]) if (old or 0) % 2 == 0 then redis.call('SET', KEYS[1], ARGV[1]) end return old"
)

func increment(key string, random *rand.Rand) *call {
	by := 1 + random.Int64N(1000)
	if random.IntN(2) == 0 {
		return &call{commands: lines("INCRBY %s %d", key, by), see: testbed.Reply.String, model: func(n int64) (int64, string) {
			return n + by, number(n + by)
		}}
	}
	tag := number(unique.Add(1)) // shows a reply that was meant for another call
	return &call{commands: [][]string{{"EVAL", incrementScript, "1", key, number(by), tag}}, see: testbed.Reply.String, model: func(n int64) (int64, string) {
		return n + by, fmt.Sprintf("[%s %d]", tag, n+by)
	}}
}

func changeRegister(key string, random *rand.Rand) *call {
	value := unique.Add(1)
	c := &call{see: orZero}
	switch random.IntN(4) {
	case 0:
		c.commands, c.model = lines("SET %s %d GET", key, value), func(old int64) (int64, string) { return value, number(old) }
	case 1:
		c.commands, c.model = lines("GETDEL %s", key), func(old int64) (int64, string) { return 0, number(old) }
	case 2:
		c.commands, c.model = lines("SETNX %s %d", key, value), func(old int64) (int64, string) {
			if old != 0 {
				return old, "0"
			}
			return value, "1"
		}
	default:
		c.commands, c.model = [][]string{{"EVAL", swapScript, "1", key, number(value)}}, func(old int64) (int64, string) {
			if old%2 != 0 {
				return old, number(old)
			}
			return value, number(old)
		}
	}
	return c
}

// A pair is a hash field and a sorted set's score, which transactions keep equal.
func changePair(key string, random *rand.Rand) *call {
	by := 1 + random.Int64N(1000)
	c := &call{see: testbed.Reply.String, model: func(n int64) (int64, string) { return n + by, fmt.Sprintf("[%d %[1]d]", n+by) }}
	c.commands = lines("MULTI; HINCRBY %s:hash n %d; ZINCRBY %[1]s:set %[2]d n; EXEC", key, by)
	if random.IntN(3) == 0 {
		c.commands, c.mayDecline = append(lines("WATCH %s:hash", key), c.commands...), "nil"
	}
	return c
}

func readPair(key string) *call {
	see := func(reply testbed.Reply) string { return strings.ReplaceAll(reply.String(), "nil", "0") }
	return reading(lines("MULTI; HGET %s:hash n; ZSCORE %[1]s:set n; EXEC", key), see, func(n int64) string { return fmt.Sprintf("[%d %[1]d]", n) })
}

// A list's state is its length and the sum of its items. Nodes are sent only what is pushed, so a copy
// that once went wrong stays wrong.
const lengthUnit = 1 << 32

func push(key string, random *rand.Rand) *call {
	item := random.Int64N(100_000)
	return &call{commands: lines("RPUSH %s %d", key, item), see: testbed.Reply.String, model: func(list int64) (int64, string) {
		return list + lengthUnit + item, number(list/lengthUnit + 1)
	}}
}

func readList(key string) *call {
	return reading(lines("LRANGE %s 0 -1", key), func(reply testbed.Reply) string {
		var list int64
		for _, item := range reply.Items {
			value, _ := strconv.ParseInt(item.Text, 10, 64)
			list += lengthUnit + value
		}
		return describeList(list)
	}, describeList)
}

func describeList(list int64) string {
	return fmt.Sprintf("%d items that sum to %d", list/lengthUnit, list%lengthUnit)
}
