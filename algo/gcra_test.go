package algo

import (
	"math/big"
	"testing"
)

// modelGCRA returns the verdict, and the debt in microseconds that the call leaves.
func modelGCRA(l *Limit, c Charge, debt *big.Rat) (Verdict, *big.Rat) {
	token := big.NewRat(l.Period, l.Count)
	room, after := product(rat(l.Size), token), positive(sum(debt, product(rat(c.Cost), token)))
	late := less(after, room)
	if held := less(debt, rat(MaxBlock)); c.Block && held.Cmp(late) > 0 {
		late = held
	}
	v := Verdict{Limit: l.Size, RetryAfter: None}
	switch {
	case c.Cost < 0:
		debt = after
	case c.Cost > l.Size || l.Size == 0:
		v.Limited = true
	case late.Sign() > 0:
		v.Limited, v.RetryAfter = true, ceilOf(late)
	case !c.Peek:
		if l.Kind == Leaky {
			v.Wait = ceilOf(debt)
		}
		debt = after
	}
	v.Remaining = floorOf(product(positive(less(room, debt)), big.NewRat(l.Count, l.Period)))
	v.ResetAfter = ceilOf(debt)
	return v, debt
}

func TestThrottleAndLeakyMatchTheModel(t *testing.T) {
	forSeeds(t, 600, func(d dice) {
		kind := []Kind{Throttle, Leaky}[d.IntN(2)]
		l, k, now := d.limit(kind), key{persistent: d.IntN(2) == 0}, int64(testEpoch)
		var due amount
		for range 50 {
			if d.IntN(6) == 0 {
				l = d.limit(kind)
			}
			c := d.charge(&l)
			want, debt := modelGCRA(&l, c, positive(less(due.rat(), rat(now))))
			out, err := k.call(t, &l, c, now)
			if err != nil {
				t.Fatal(err)
			}
			mustMatch(t, &l, c, out.Verdict, want)
			if out.Changed {
				mustCarry(t, readAmount(out.State), sum(debt, rat(now)), due.den, l.Count)
				due = readAmount(out.State)
			} else if debt.Cmp(positive(less(due.rat(), rat(now)))) != 0 {
				t.Fatalf("%+v %+v was not stored", l, c)
			}
			now += d.pause(want)
		}
	})
}

func TestThirdsAddUpAcrossAnotherRate(t *testing.T) {
	var k key
	var out Outcome
	for _, count := range []int64{3, 7, 3, 7, 7, 7, 1, 7, 7, 7, 3} {
		out, _ = k.call(t, &Limit{Kind: Throttle, Size: 100, Count: count, Period: Second}, Charge{Cost: 1}, testEpoch)
	}
	if out.ResetAfter != 3*Second {
		t.Fatalf("3/3 + 7/7 + 1 seconds came to %d µs", out.ResetAfter)
	}
}

func TestLeakyCallersLeaveEvenlySpaced(t *testing.T) {
	forSeeds(t, 200, func(d dice) {
		l, k, now := d.limit(Leaky), key{}, int64(testEpoch)
		var lastLeft int64
		for range 50 {
			out, _ := k.call(t, &l, Charge{Cost: 1}, now)
			if !out.Limited {
				if gap := now + out.Wait - lastLeft; gap < l.Period/l.Count {
					t.Fatalf("%+v: callers left %d µs apart", l, gap)
				}
				lastLeft = now + out.Wait
			}
			now += d.pause(out.Verdict)
		}
	})
}
