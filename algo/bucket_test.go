package algo

import (
	"math"
	"math/big"
	"slices"
	"testing"
)

type modelBucket struct {
	spent                            *big.Rat
	chargedAt, fullAt, reservedUntil int64
}

// call returns the verdict, or false for a debt that cannot be kept.
func (m *modelBucket) call(l *Limit, c Charge, now int64) (Verdict, bool) {
	spent, untilFull := rat(0), max(m.fullAt-now, 0)
	if untilFull > 0 {
		spent = positive(less(m.spent, product(rat(now-m.chargedAt), big.NewRat(l.Count, l.Period))))
	} else {
		m.reservedUntil = 0
	}
	timeFor := func(tokens *big.Rat) int64 { return ceilOf(product(positive(tokens), big.NewRat(l.Period, l.Count))) }
	after := positive(sum(spent, rat(c.Cost)))
	wait, patience := timeFor(less(after, rat(l.Size))), l.MaxWait
	if c.Block {
		patience = min(patience, MaxBlock)
	}
	v := Verdict{Limit: l.Size, RetryAfter: None}
	switch {
	case c.Cost < 0:
		if m.reservedUntil <= now {
			spent, *m = after, modelBucket{after, now, now + min(timeFor(after), untilFull), 0}
		}
	case c.Force:
		if timeFor(after) > MaxRefill || after.Cmp(rat(math.MaxInt64)) > 0 {
			return v, false
		}
		spent, *m = after, modelBucket{after, now, now + timeFor(after), m.reservedUntil}
	case c.Cost > l.Size:
		v.Limited = true
	case wait > patience:
		v.Limited, v.RetryAfter = true, min(wait-patience, untilFull)
	case c.Peek:
	case after.Cmp(rat(math.MaxInt64)) > 0:
		return v, false
	default:
		v.Wait = wait
		spent, *m = after, modelBucket{after, now, now + timeFor(after), max(m.reservedUntil, now+wait)}
	}
	v.Remaining = floorOf(positive(less(rat(l.Size), spent)))
	v.ResetAfter = min(timeFor(spent), max(m.fullAt-now, 0))
	return v, true
}

func TestBucketMatchesTheModel(t *testing.T) {
	forSeeds(t, 600, func(d dice) {
		l, k, now := d.limit(Bucket), key{persistent: d.IntN(2) == 0}, int64(testEpoch)
		var m modelBucket
		var stored amount
		for range 50 {
			if d.IntN(6) == 0 {
				l = d.limit(Bucket)
			}
			c := d.charge(&l)
			want, ok := m.call(&l, c, now)
			out, err := k.call(t, &l, c, now)
			if (err == nil) != ok {
				t.Fatalf("%+v %+v: error %v", l, c, err)
			} else if !ok {
				continue
			}
			mustMatch(t, &l, c, out.Verdict, want)
			if out.Changed {
				mustCarry(t, readAmount(out.State[24:]), m.spent, stored.den, l.Period)
				stored = readAmount(out.State[24:])
				m.spent = stored.rat()
			}
			now += d.pause(want)
		}
	})
}

func TestNoSpanExceedsBurstPlusRate(t *testing.T) {
	forSeeds(t, 150, func(d dice) {
		l, k, now := d.limit([]Kind{Throttle, Bucket, Leaky}[d.IntN(3)]), key{}, int64(testEpoch)
		var admitted []entry
		for range 40 {
			cost := d.upTo(l.Size + 1)
			out, _ := k.call(t, &l, Charge{Cost: cost}, now)
			if !out.Limited {
				admitted = append(admitted, entry{now + out.Wait, cost})
				var total int64
				for _, a := range slices.Backward(admitted) {
					total += a.cost
					span := now + out.Wait - a.at
					if l.Kind == Leaky || l.MaxWait > 0 {
						span++ // an earlier wait was rounded up
					}
					if total > l.Size && mul(span, l.Count).less(mul(total-l.Size, l.Period)) {
						t.Fatalf("%+v admitted %d in %d µs", l, total, span)
					}
				}
			}
			now += d.pause(out.Verdict)
		}
	})
}
