package lua_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/algo"
	"sluice/internal/testbed"
	"sluice/lua"
)

var seeds = flag.Uint64("seeds", 120, "histories that the differential test runs on each server")

const callsInHistory = 150

// caller makes up calls. It keeps coming back to a few limits, so that keys fill up and rates change under them.
type caller struct {
	*rand.Rand
	limits map[algo.Kind][]algo.Limit
	policy algo.Policy
	period int64 // of the last limit used
}

// upTo picks a number from 1 to most: of any magnitude, and often a round one or an extreme.
func (c *caller) upTo(most int64) int64 {
	n := 1 + c.Int64N(max(most>>c.IntN(int(math.Log2(float64(most)))+1), 1))
	switch c.IntN(10) {
	case 0:
		return max(most-c.Int64N(2), 1)
	case 1:
		return min(1<<53-2+c.Int64N(4), most)
	case 2, 3, 4:
		round := int64(math.Pow10(len(strconv.FormatInt(n, 10)) - 1))
		return n / round * round
	case 5:
		return min(1+c.Int64N(10), most)
	default:
		return n
	}
}

func (c *caller) newLimit(kind algo.Kind) algo.Limit {
	if kind == algo.Sample {
		return algo.Limit{Kind: kind, Chance: algo.Certain / 10 * 9}
	}
	for {
		l := algo.Limit{Kind: kind, Size: c.upTo(algo.MaxSize), Period: c.upTo(algo.MaxPeriod)}
		if c.IntN(25) == 0 {
			l.Size = 0
		}
		switch kind {
		case algo.Window:
			l.Sliding = c.IntN(2) == 0
			return l
		case algo.Acquire:
			return l
		case algo.Bucket:
			l.MaxWait = c.upTo(algo.MaxPeriod) * c.Int64N(2)
		default:
			l.Size += c.Int64N(2)
		}
		if l.Count = c.upTo(algo.MaxCount); c.IntN(2) == 0 {
			l.Count = c.upTo(max(l.Size, 1))
		}
		if l.RefillsInTime() {
			return l
		}
	}
}

func (c *caller) limit(kind algo.Kind) algo.Limit {
	if known := c.limits[kind]; len(known) == 0 || c.IntN(12) == 0 {
		l := c.newLimit(kind)
		if len(known) > 0 && kind == algo.Window && c.IntN(3) == 0 {
			l.Period = known[0].Period
		}
		c.limits[kind] = append(known, l)
	}
	known := c.limits[kind]
	l := known[len(known)-1-c.IntN(c.IntN(len(known))+1)]
	c.period = max(l.Period, 1)
	return l
}

func (c *caller) charge(l *algo.Limit) algo.Charge {
	settles := l.Kind == algo.Window || l.Kind == algo.Bucket
	charge := algo.Charge{Cost: c.upTo(max(l.Size, 1)), Block: c.IntN(4) == 0}
	if c.IntN(12) == 0 {
		charge.Cost = c.upTo(math.MaxInt64)
	}
	switch roll := c.IntN(12); {
	case roll == 0 && l.Kind == algo.Throttle:
		return algo.Charge{Peek: true}
	case roll == 0:
		charge.Cost, charge.Peek = 1, true
	case roll <= 2 && (settles || l.Kind == algo.Throttle):
		charge.Cost, charge.Age = -charge.Cost-c.Int64N(2), c.upTo(2*c.period)-1
		if c.IntN(10) == 0 {
			charge.Age = c.upTo(algo.MaxRefill)
		}
	}
	charge.Force = settles && c.IntN(6) == 0
	return charge
}

// editPolicy swaps a limit or two, as an operator would.
func (c *caller) editPolicy() {
	limits := slices.DeleteFunc(slices.Clone(c.policy.Limits), func(algo.Limit) bool { return c.IntN(3) == 0 })
	for want := 1 + c.IntN(4); len(limits) < want; {
		l := c.limit([]algo.Kind{algo.Window, algo.Bucket, algo.Leaky, algo.Sample}[c.IntN(4)])
		if l.Kind != algo.Sample && c.IntN(4) == 0 {
			l.OwnCost = c.upTo(max(l.Size, 1))
		}
		if slices.ContainsFunc(limits, func(other algo.Limit) bool { return l.Alike(&other) || l.CanWait() && other.CanWait() }) {
			want--
			continue
		}
		limits = slices.Insert(limits, c.IntN(len(limits)+1), l)
	}
	c.policy.Limits = limits
}

// call makes one call on the model, and returns the same call for the script.
func (c *caller) call(m *model, kinds []algo.Kind, usePolicy bool) (want lua.Answer, keys, args []string) {
	draw := c.Int64N(algo.Certain)
	drawn := func() int64 { return draw }
	if usePolicy {
		if len(c.policy.Limits) == 0 || c.IntN(15) == 0 {
			c.editPolicy()
		}
		like := c.policy.Limits[c.IntN(len(c.policy.Limits))]
		like.Kind, c.period = algo.Bucket, max(like.Period, 1)
		charge := c.charge(&like)
		return m.check(&c.policy, "policy", charge, draw), []string{"policy"}, []string{string(lua.AppendPolicy(nil, &c.policy, charge, drawn))}
	}
	holder := []string{"", "a", "b\x00\xff", "c", "d:1"}[c.IntN(5)]
	if slices.Contains(kinds, algo.Acquire) && c.IntN(6) == 0 {
		return m.release("acquire", holder), []string{"acquire"}, []string{lua.Release, holder}
	}
	var limits []keyed
	var line []byte
	args = []string{""}
	for _, kind := range kinds {
		l := keyed{Limit: c.limit(kind), key: kind.String(), holder: holder, draw: draw}
		l.charge = c.charge(&l.Limit)
		limits, line = append(limits, l), lua.AppendLimit(line, &l.Limit, l.charge, drawn)
		if kind != algo.Sample {
			keys = append(keys, l.key)
		}
		if kind == algo.Acquire {
			args = append(args, holder)
		}
	}
	args[0] = string(line)
	return m.all(limits), keys, args
}

// step is a command for Redis, and what its reply must be.
type step struct {
	send   []string
	answer *lua.Answer
	reply  string
}

func history(s *scripted, seed uint64) []step {
	c := &caller{Rand: rand.New(rand.NewPCG(seed, 1)), limits: map[algo.Kind][]algo.Limit{}, period: 1}
	m := newModel(startOfTests)
	steps := []step{{send: []string{"FLUSHALL"}, reply: "OK"}}
	for range callsInHistory {
		kinds := []algo.Kind{algo.Kind(seed%8 + 1)}
		if seed%8 == 5 || seed%8 == 6 {
			kinds = []algo.Kind{algo.Window, algo.Bucket, algo.Leaky, algo.Acquire, algo.Sample}
			c.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
			kinds = kinds[:1+c.IntN(3)]
		}
		m.written, s.now = nil, m.now
		want, keys, args := c.call(m, kinds, seed%8 == 7)
		steps = append(steps, step{send: s.command(keys, args...), answer: &want})
		for _, key := range m.written {
			if ttl := m.expiry[key] - m.now; ttl > 0 {
				steps = append(steps, step{send: []string{"HGET", "ttl", key}, reply: fmt.Sprint(algo.Millis(ttl))})
			} else {
				steps = append(steps, step{send: []string{"EXISTS", key}, reply: "0"})
			}
		}
		// Come back at once, a little later, or right at a time that the verdict named.
		pause := []int64{0, 0, c.upTo(c.period), c.upTo(c.period/50 + 1), want.RetryAfter, want.ResetAfter, want.Wait}[c.IntN(7)]
		if pause <= 2*algo.Year && m.now < startOfTests+100*algo.Year {
			m.now += max(pause-c.Int64N(2), 0)
		}
	}
	return steps
}

func TestEachLimiterEqualsItsTwin(t *testing.T) {
	for i, flavor := range []testbed.Flavor{testbed.Redis88, testbed.Redis70, testbed.Valkey} {
		t.Run(flavor.Name, func(t *testing.T) {
			s := startScripted(t, flavor)
			for seed := range *seeds {
				seed += uint64(i) * *seeds
				play(t, s, seed, history(s, seed))
			}
		})
	}
}

func play(t *testing.T, s *scripted, seed uint64, steps []step) {
	var commands [][]string
	for _, step := range steps {
		commands = append(commands, step.send)
	}
	for i, reply := range s.Pipeline(commands...) {
		got, want := reply.String(), steps[i].reply
		if steps[i].answer != nil {
			got, want = fmt.Sprintf("%+v", readAnswers(t, reply)), fmt.Sprintf("[%+v]", *steps[i].answer)
		}
		if got != want {
			var last strings.Builder
			for _, command := range commands[max(i-8, 0) : i+1] {
				fmt.Fprintf(&last, "%q\n", command)
			}
			t.Fatalf("seed %d, after\n%sLua: %s\nGo:  %s", seed, &last, got, want)
		}
	}
}
