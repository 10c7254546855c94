package algo

import (
	"errors"
	"math"
	"slices"
	"testing"
)

type entry struct{ at, cost int64 }

// modelWindow is a plain list of charges, merged by cell as the sliding log merges them.
type modelWindow struct{ log []entry }

func (m *modelWindow) used() (total int64) {
	for _, e := range m.log {
		total += e.cost
	}
	return total
}

func (m *modelWindow) call(l *Limit, c Charge, now int64) (Verdict, bool) {
	leaves := func(at int64) int64 {
		if l.Sliding {
			return at + l.Period
		}
		return (at/l.Period + 1) * l.Period
	}
	gone := func(e entry) bool { return leaves(e.at) <= now || e.cost == 0 }
	m.log = slices.DeleteFunc(m.log, gone)
	v := Verdict{Limit: l.Size, RetryAfter: None}
	switch cell := l.Period/100 + 1; {
	case c.Cost < 0:
		for i, e := range m.log {
			if leaves(now-c.Age) > now && (!l.Sliding || e.at >= now-c.Age) {
				m.log[i].cost, c.Cost = max(e.cost+c.Cost, 0), min(e.cost+c.Cost, 0)
			}
		}
		m.log = slices.DeleteFunc(m.log, gone)
	case !c.Force && c.Cost > l.Size:
		v.Limited = true
	case !c.Force && m.used() > l.Size-c.Cost:
		v.Limited = true
		for rest := (modelWindow{m.log}); rest.used() > l.Size-c.Cost; rest.log = rest.log[1:] {
			v.RetryAfter = leaves(rest.log[0].at) - now
		}
	case c.Peek:
	case m.used() > math.MaxInt64-c.Cost:
		return v, false
	case len(m.log) > 0 && m.log[len(m.log)-1].at/cell == now/cell:
		m.log[len(m.log)-1] = entry{now, m.log[len(m.log)-1].cost + c.Cost}
	default:
		m.log = append(m.log, entry{now, c.Cost})
	}
	v.Remaining = max(l.Size-m.used(), 0)
	if len(m.log) > 0 {
		v.ResetAfter = leaves(m.log[len(m.log)-1].at) - now
	}
	return v, true
}

func TestWindowsOnOneKeyMatchTheModel(t *testing.T) {
	forSeeds(t, 400, func(d dice) {
		limits := []Limit{d.limit(Window), d.limit(Window), d.limit(Window)}
		models := map[identity]*modelWindow{}
		k, now := key{persistent: d.IntN(2) == 0}, int64(testEpoch)
		var fullAt int64
		for range 200 {
			l := limits[d.IntN(1+d.IntN(3))]
			l.Sliding = d.IntN(3) > 0
			if d.IntN(6) == 0 {
				l.Size = d.upTo(MaxSize)
			}
			if models[l.identity()] == nil {
				models[l.identity()] = &modelWindow{}
			}
			c := d.charge(&l)
			want, ok := models[l.identity()].call(&l, c, now)
			out, err := k.call(t, &l, c, now)
			if (err == nil) != ok {
				t.Fatalf("%+v %+v: error %v", l, c, err)
			} else if !ok {
				continue
			}
			mustMatch(t, &l, c, out.Verdict, want)
			fullAt = now
			for id, m := range models {
				v, _ := m.call(&Limit{Period: id.period, Sliding: id.sliding}, Charge{Cost: 1}, now)
				fullAt = max(fullAt, now+v.ResetAfter)
			}
			if max(k.expiry, now) != fullAt {
				t.Fatalf("the key expires at %d, but is full at %d", k.expiry, fullAt)
			}
			now += d.pause(want) >> d.IntN(8)
		}
	})
}

func TestSlidingQuotaReturnsNeverEarlyAndAtMostOnePercentLate(t *testing.T) {
	forSeeds(t, 60, func(d dice) {
		l := Limit{Kind: Window, Sliding: true, Size: 1 + d.Int64N(600), Period: []int64{d.period(), 1 + d.Int64N(500)}[d.IntN(2)]}
		k, now := key{}, int64(testEpoch)
		var admitted []int64
		within := func(span int64) int64 {
			first, _ := slices.BinarySearch(admitted, now-span+1)
			return int64(len(admitted) - first)
		}
		for step := range 1500 {
			out, _ := k.call(t, &l, Charge{Cost: 1}, now)
			if !out.Limited {
				admitted = append(admitted, now)
			}
			if used := l.Size - out.Remaining; within(l.Period) > used || used > within(l.Period+l.Period/100) {
				t.Fatalf("%+v counts %d, and the span has %d", l, used, within(l.Period))
			}
			if len(k.state) > 32+maxSlots*slotSize {
				t.Fatalf("%+v takes %d bytes", l, len(k.state))
			}
			now += d.Int64N(2 + l.Period/[]int64{200, 200, 3}[step/300%3])
		}
	})
}

func TestAChargeChangesFewBytesOfALongLog(t *testing.T) {
	l, k := Limit{Kind: Window, Sliding: true, Size: 1_000_000, Period: Minute}, key{}
	for step := range int64(1000) {
		old := k.state
		_, _ = k.call(t, &l, Charge{Cost: 1}, testEpoch+step*Second/4)
		if step < 300 {
			continue
		}
		changed := 0
		for i := range old {
			if old[i] != k.state[i] {
				changed++
			}
		}
		if len(old) != len(k.state) || changed > ringHeader+slotSize {
			t.Fatalf("%d bytes became %d, and %d changed", len(old), len(k.state), changed)
		}
	}
}

func TestAWindowKeyCountsEightPeriods(t *testing.T) {
	var k key
	window := func(hours int64) *Limit { return &Limit{Kind: Window, Sliding: true, Size: 5, Period: hours * Hour} }
	for hours := range int64(MaxWindows) {
		if _, err := k.call(t, window(hours+1), Charge{Cost: 1}, testEpoch); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := k.call(t, window(9), Charge{Cost: 1}, testEpoch); !errors.Is(err, ErrTooManyWindows) {
		t.Fatalf("a ninth period got %v", err)
	}
	if _, err := k.call(t, window(9), Charge{Cost: 1}, testEpoch+Hour); err != nil {
		t.Fatalf("once the first period was over, a new one got %v", err)
	}
}
