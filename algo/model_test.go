package algo

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

const testEpoch = 1_800_000_000 * Second

func rat(n int64) *big.Rat           { return big.NewRat(n, 1) }
func sum(a, b *big.Rat) *big.Rat     { return new(big.Rat).Add(a, b) }
func less(a, b *big.Rat) *big.Rat    { return new(big.Rat).Sub(a, b) }
func product(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }

func positive(a *big.Rat) *big.Rat {
	if a.Sign() < 0 {
		return rat(0)
	}
	return a
}

// floorOf and ceilOf round a number that is not negative, and stop at MaxInt64.
func floorOf(a *big.Rat) int64 {
	if q := new(big.Int).Div(a.Num(), a.Denom()); q.IsInt64() {
		return q.Int64()
	}
	return math.MaxInt64
}

func ceilOf(a *big.Rat) int64 {
	if n := floorOf(a); a.IsInt() || n == math.MaxInt64 {
		return n
	}
	return floorOf(a) + 1
}

func (a amount) rat() *big.Rat { return sum(rat(a.whole), big.NewRat(a.num, max(a.den, 1))) }

// dice draws arguments from all over the range, with a liking for small numbers and for its ends.
type dice struct{ *rand.Rand }

func (d dice) upTo(most int64) int64 {
	switch d.IntN(8) {
	case 0:
		return most
	case 1, 2, 3:
		return 1 + d.Int64N(min(most, 12))
	default:
		return 1 + d.Int64N(max(most>>d.IntN(64), 1, most>>d.IntN(64)))
	}
}

func (d dice) period() int64 {
	if d.IntN(2) == 0 {
		return d.upTo(MaxPeriod)
	}
	return []int64{Second, 7 * Second, Minute, Hour, Day}[d.IntN(5)]
}

func (d dice) limit(kind Kind) Limit {
	for {
		l := Limit{Kind: kind, Size: d.upTo(MaxSize+1) - 1, Count: d.upTo(MaxCount), Period: d.period()}
		if kind == Bucket && d.IntN(2) == 0 {
			l.MaxWait = d.period()
		}
		if kind == Window || l.RefillsInTime() {
			return l
		}
	}
}

func (d dice) charge(l *Limit) Charge {
	c := Charge{Cost: d.upTo(l.Size + 1)}
	if d.IntN(20) == 0 {
		c.Cost = d.upTo(math.MaxInt64)
	}
	switch d.IntN(10) {
	case 0:
		c.Peek, c.Cost = true, 1
		if l.Kind == Throttle {
			c.Cost = 0
		}
	case 1:
		if l.Kind != Leaky {
			c.Cost, c.Age = -c.Cost-d.Int64N(2), d.upTo(l.Period+1)-1
		}
	case 2:
		c.Force = l.Kind == Window || l.Kind == Bucket
	case 3:
		c.Block = l.Kind == Leaky || l.Kind == Bucket
	}
	return c
}

// pause returns how long to wait before the next call, on the scale of the last verdict's times.
func (d dice) pause(v Verdict) int64 {
	return min(10*Year, []int64{0, 0, 1, max(v.RetryAfter-1, 0), max(v.RetryAfter, 0), max(v.ResetAfter-1, 0),
		v.ResetAfter, d.Int64N(v.ResetAfter + 1), d.Int64N(v.ResetAfter/50 + 1), d.Int64N(v.ResetAfter/500 + 1)}[d.IntN(10)])
}

func forSeeds(t *testing.T, seeds uint64, run func(d dice)) {
	t.Helper()
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Logf("seed %d", seed)
		}
	}()
	for ; seed < seeds; seed++ {
		run(dice{rand.New(rand.NewPCG(seed, 0))})
	}
}

// key plays the store. A persistent one outlives its expiry, as after PERSIST.
type key struct {
	state      []byte
	expiry     int64
	persistent bool
}

func (k *key) at(now int64) []byte {
	if now >= k.expiry && !k.persistent {
		return nil
	}
	return k.state
}

func (k *key) store(out *Outcome, now int64) {
	if out.Changed {
		k.state, k.expiry = bytes.Clone(out.State), out.Expiry
		if out.Expiry <= now {
			k.state = nil
		}
	}
}

// call applies a charge, and checks what holds for every limiter.
func (k *key) call(t *testing.T, l *Limit, c Charge, now int64) (Outcome, error) {
	t.Helper()
	var out, later Outcome
	before := bytes.Clone(k.state)
	err := l.Apply(c, k.at(now), now, &out)
	if !bytes.Equal(before, k.state) {
		t.Fatalf("%+v %+v wrote into the old state", l, c)
	}
	if err != nil {
		return out, err
	}
	if out.Changed && (out.Limited || c.Peek) {
		t.Fatalf("%+v %+v: a refusal or a peek changed the state", l, c)
	}
	if out.Limited && out.RetryAfter != None {
		for early := range int64(2) {
			then := now + out.RetryAfter - early
			if err := l.Apply(c, k.at(then), then, &later); err != nil || later.Limited != (early == 1) {
				t.Fatalf("%+v %+v: told %+v, and %d µs early got %+v, %v", l, c, out.Verdict, early, later.Verdict, err)
			}
		}
	}
	k.store(&out, now)
	return out, nil
}

func mustMatch(t *testing.T, l *Limit, c Charge, got, want Verdict) {
	t.Helper()
	if got != want {
		t.Fatalf("%+v %+v:\n got %+v\nwant %+v", l, c, got, want)
	}
}

// mustCarry checks a stored amount against the exact one. It may be less than a tick more, and only if no common grid holds both rates.
func mustCarry(t *testing.T, got amount, want *big.Rat, oldDen, den int64) {
	t.Helper()
	over := less(got.rat(), want)
	hasGrid := oldDen == 0 || oldDen == den || !(wide{lo: maxGrid}).less(mul(oldDen/gcd(oldDen, den), den))
	if over.Sign() < 0 || over.Sign() > 0 && hasGrid || over.Cmp(big.NewRat(1, den)) >= 0 {
		t.Fatalf("stored %+v, want %v", got, want)
	}
}
