package lua_test

import (
	"cmp"
	"maps"
	"slices"

	"sluice/algo"
	"sluice/lua"
)

// model keeps keys for package algo, as a node's store does.
type model struct {
	now     int64
	states  map[string][]byte
	holders map[string]map[string]slot
	expiry  map[string]int64
	written []string // keys that the last call changed
}

type slot struct {
	holder       string
	expiry, cost int64
}

// keyed is one limit of a call.
type keyed struct {
	algo.Limit
	charge      algo.Charge
	key, holder string
	draw        int64
}

func newModel(now int64) *model {
	return &model{now: now, states: map[string][]byte{}, holders: map[string]map[string]slot{}, expiry: map[string]int64{}}
}

func (m *model) state(key string) []byte {
	if m.expiry[key] <= m.now {
		return nil
	}
	return m.states[key]
}

func (m *model) wrote(key string, expiry int64) {
	m.expiry[key], m.written = expiry, append(m.written, key)
}

func (m *model) put(key string, out *algo.Outcome) {
	if out.Changed {
		m.states[key] = out.State
		m.wrote(key, out.Expiry)
	}
}

func (m *model) all(limits []keyed) lua.Answer {
	var tally algo.Tally
	var writes []func()
	for _, slots := range []bool{false, true} {
		for i, l := range limits {
			if slots != (l.Kind == algo.Acquire) {
				continue
			}
			verdict, write, err := m.decide(l, tally.Wait())
			if err != nil {
				return lua.Answer{Fault: "ERR " + err.Error()}
			}
			tally.Add(i+1, l.Kind, &verdict)
			writes = append(writes, write)
		}
	}
	verdict, position := tally.Result()
	for i := 0; i < len(writes) && !verdict.Limited; i++ {
		writes[i]()
	}
	return lua.Answer{Verdict: verdict, Position: position}
}

func (m *model) decide(l keyed, wait int64) (algo.Verdict, func(), error) {
	switch l.Kind {
	case algo.Sample:
		return l.Sample(l.draw), func() {}, nil
	case algo.Acquire:
		return m.acquire(l, wait)
	default:
		var out algo.Outcome
		err := l.Apply(l.charge, m.state(l.key), m.now, &out)
		return out.Verdict, func() { m.put(l.key, &out) }, err
	}
}

// held returns the live slots of others than holder, in order of expiry, and their sum.
func (m *model) held(key, holder string) (others []slot, held algo.Held) {
	if m.holders[key] == nil {
		m.holders[key] = map[string]slot{}
	}
	maps.DeleteFunc(m.holders[key], func(_ string, s slot) bool { return s.expiry <= m.now })
	for _, s := range m.holders[key] {
		if s.holder == holder {
			held.Own, held.OwnExpiry = s.cost, s.expiry
			continue
		}
		others = append(others, s)
		held.Others, held.OthersCost, held.OthersLast = held.Others+1, held.OthersCost+s.cost, max(held.OthersLast, s.expiry)
	}
	slices.SortFunc(others, func(a, b slot) int { return cmp.Or(cmp.Compare(a.expiry, b.expiry), cmp.Compare(a.holder, b.holder)) })
	return others, held
}

func (m *model) acquire(l keyed, wait int64) (algo.Verdict, func(), error) {
	others, held := m.held(l.key, l.holder)
	verdict, expiry, err := l.Acquire(l.charge, held, m.now, wait, func(cost int64) int64 {
		for _, s := range others[:min(len(others), algo.MaxRetryScan)] {
			if cost -= s.cost; cost <= 0 {
				return s.expiry
			}
		}
		return held.OthersLast
	})
	return verdict, func() {
		if !l.charge.Peek {
			m.holders[l.key][l.holder] = slot{l.holder, expiry, l.charge.Cost}
			m.wrote(l.key, m.now+verdict.ResetAfter)
		}
	}, err
}

func (m *model) release(key, holder string) lua.Answer {
	_, held := m.held(key, holder)
	if held.Own > 0 {
		delete(m.holders[key], holder)
		m.wrote(key, max(held.OthersLast, m.now))
	}
	return lua.Answer{Limited: held.Own > 0}
}

func (m *model) check(policy *algo.Policy, key string, charge algo.Charge, draw int64) lua.Answer {
	var out algo.Outcome
	position, err := policy.Check(charge, m.state(key), m.now, func() int64 { return draw }, &out)
	if err != nil {
		return lua.Answer{Fault: "ERR " + err.Error()}
	}
	m.put(key, &out)
	return lua.Answer{Verdict: out.Verdict, Position: position}
}
