package lua_test

import (
	"fmt"
	"testing"

	"sluice/algo"
	"sluice/internal/testbed"
	"sluice/lua"
)

// twins makes the same calls on the model and the script, for histories that chance seldom comes up with.
type twins struct {
	*model
	script *scripted
	steps  []step
}

func (w *twins) note(want lua.Answer, key string, args ...string) {
	w.script.now = w.now
	w.steps = append(w.steps, step{send: w.script.command([]string{key}, args...), answer: &want})
}

func (w *twins) limit(l algo.Limit, c algo.Charge, holder ...string) {
	call := keyed{Limit: l, charge: c, key: "k"}
	if len(holder) > 0 {
		call.holder = holder[0]
	}
	w.note(w.all([]keyed{call}), "k", append([]string{string(lua.AppendLimit(nil, &l, c, nil))}, holder...)...)
}

func (w *twins) policy(key string, limits ...algo.Limit) {
	policy, c := &algo.Policy{Limits: limits}, algo.Charge{Cost: 1}
	w.note(w.check(policy, key, c, 0), key, string(lua.AppendPolicy(nil, policy, c, nil)))
}

var corners = map[string]func(w *twins){
	"a throttle whose sums come close to 2^53": func(w *twins) {
		for _, count := range []int64{1, 7, 1<<32 - 1} {
			for _, size := range []int64{1<<52/(algo.Hour+1) - 1, 1 << 52 / (algo.Hour + 1), 1<<52/(algo.Hour+1) + 1} {
				l := algo.Limit{Kind: algo.Throttle, Size: size, Count: count, Period: algo.Hour + 1}
				for _, cost := range []int64{size / 2, size, 1, size / 2, size, 1, -size, size, size, -size} {
					w.now += 333
					w.limit(l, algo.Charge{Cost: cost})
				}
			}
		}
	},
	"a full log": func(w *twins) {
		for i := range int64(700) {
			c := algo.Charge{Cost: 1 + i%3}
			if w.now += 10_102; i%31 == 0 {
				c = algo.Charge{Cost: -7, Age: i * 1400}
			}
			w.limit(algo.Limit{Kind: algo.Window, Sliding: true, Size: 195, Period: algo.Second}, c)
		}
	},
	"more holders than a retry is worked out from": func(w *twins) {
		l := algo.Limit{Kind: algo.Acquire, Size: 200, Period: algo.Second}
		for i := range 200 {
			w.now += 1000
			w.limit(l, algo.Charge{Cost: 1}, fmt.Sprint(i))
		}
		for cost := int64(algo.MaxRetryScan - 2); cost < algo.MaxRetryScan+4; cost++ {
			w.limit(l, algo.Charge{Cost: cost}, "new")
			w.limit(l, algo.Charge{Cost: cost}, "5")
		}
	},
	"expired holders, passed over and dropped": func(w *twins) {
		l := algo.Limit{Kind: algo.Acquire, Size: 400, Period: algo.Second}
		for i := range 400 {
			w.now += 1000
			w.limit(l, algo.Charge{Cost: 1}, fmt.Sprint(i))
		}
		w.now += 600_000
		for i := range 300 {
			w.now += 1000
			w.limit(l, algo.Charge{Cost: 399}, fmt.Sprint(i))
			w.limit(l, algo.Charge{Cost: 1, Peek: true}, "new")
		}
		w.limit(l, algo.Charge{Cost: 200}, "290")
		w.limit(l, algo.Charge{Cost: 200}, "new")
	},
	"a ninth window": func(w *twins) {
		for i := range int64(30) {
			w.now += algo.Second / 2
			w.limit(algo.Limit{Kind: algo.Window, Sliding: true, Size: 9, Period: (5 + i%11) * algo.Second}, algo.Charge{Cost: 1})
		}
	},
	"a fraction between the ticks of a rate in lowest terms": func(w *twins) {
		for i := range int64(60) {
			w.limit(algo.Limit{Kind: algo.Throttle, Size: 3_000_000, Count: 7_000_000, Period: algo.Day + i%2*777_777}, algo.Charge{Cost: 1 + i%5})
		}
		for range 4 { // what is left is right on the edge of a token
			w.limit(algo.Limit{Kind: algo.Throttle, Size: 3_000_000, Count: 7_000_000, Period: algo.Day}, algo.Charge{Cost: 1})
			w.limit(algo.Limit{Kind: algo.Throttle, Size: 1e12, Count: 7_000_000, Period: 1}, algo.Charge{Peek: true})
		}
	},
	"edits that leave buckets unmatched": func(w *twins) {
		bucket := func(period int64) algo.Limit { return algo.Limit{Kind: algo.Bucket, Size: 9, Count: 1, Period: period} }
		a, b, c, quick := bucket(algo.Hour), bucket(2*algo.Hour), bucket(3*algo.Hour), bucket(1)
		for i, edit := range [][2][]algo.Limit{{{a}, {b}}, {{a, b}, {c}}, {{a}, {b, c}}, {{a, b}, {c, a}}} {
			w.policy(fmt.Sprint(i), edit[0]...)
			w.policy(fmt.Sprint(i), edit[1]...)
		}
		// FORCE does not reach a bucket with its own cost, which is then stored though it is full.
		quick.OwnCost = 1
		w.policy("full", a, quick)
		w.now += algo.Second
		policy, force := &algo.Policy{Limits: []algo.Limit{a, quick}}, algo.Charge{Cost: 1, Force: true}
		w.note(w.check(policy, "full", force, 0), "full", string(lua.AppendPolicy(nil, policy, force, nil)))
		w.policy("full", c)
	},
}

func TestRareStatesEqualTheirTwins(t *testing.T) {
	s := startScripted(t, testbed.Redis88)
	for name, history := range corners {
		t.Run(name, func(t *testing.T) {
			w := &twins{model: newModel(startOfTests), script: s, steps: []step{{send: []string{"FLUSHALL"}, reply: "OK"}}}
			history(w)
			play(t, s, 0, w.steps)
		})
	}
}
