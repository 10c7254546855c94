package algo

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// wide is an unsigned 128-bit integer. No product in this package's range needs more than 121 bits.
type wide struct{ hi, lo uint64 }

// mul returns |a| * b.
func mul(a, b int64) wide {
	if a < 0 {
		a = -a // MinInt64 stays itself, which is right as a uint64
	}
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return wide{hi, lo}
}

func (a wide) isZero() bool { return a.hi|a.lo == 0 }

func (a wide) less(b wide) bool { return a.hi < b.hi || a.hi == b.hi && a.lo < b.lo }

func (a wide) plus(b wide) wide {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return wide{a.hi + b.hi + carry, lo}
}

// minus returns a - b, or 0 if b is larger.
func (a wide) minus(b wide) wide {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	hi, borrow := bits.Sub64(a.hi, b.hi, borrow)
	if borrow != 0 {
		return wide{}
	}
	return wide{hi, lo}
}

// divide returns a / d and the remainder, or MaxInt64 and 0 if the quotient is at least that.
func (a wide) divide(d int64) (quotient, remainder int64) {
	if a.hi >= uint64(d) {
		return math.MaxInt64, 0
	}
	q, r := bits.Div64(a.hi, a.lo, uint64(d))
	if q >= math.MaxInt64 {
		return math.MaxInt64, 0
	}
	return int64(q), int64(r)
}

func (a wide) floor(d int64) int64 {
	q, _ := a.divide(d)
	return q
}

func (a wide) ceil(d int64) int64 {
	q, r := a.divide(d)
	return q + min(r, 1)
}

// amount is whole + num/den, with 0 <= num < den. It is a debt in microseconds, or tokens spent.
//
// A call works in ticks of 1/den for a den of its own, which makes its costs and thresholds whole numbers.
// An amount left by a call at another rate may lie between two ticks. Rounding it up to one changes no
// comparison with a whole number, so the verdict is exact, and moveTo takes the rounding back out.
type amount struct{ whole, num, den int64 }

// ticks returns a * den, rounded up.
func (a amount) ticks(den int64) wide {
	part := a.num
	if part != 0 && a.den != den {
		part = mul(part, den).ceil(a.den)
	}
	return mul(a.whole, den).plus(wide{lo: uint64(part)})
}

// moveTo returns ticks/den, less what a.ticks(den) added by rounding. The rounding stays only when
// the two denominators have no common multiple up to maxGrid, and then it counts against the caller.
func (a amount) moveTo(ticks wide, den int64) amount {
	whole, num := ticks.divide(den)
	if a.num == 0 || a.den == den || ticks.isZero() {
		return amount{whole, num, den}
	}
	common := gcd(a.den, den)
	scale := a.den / common
	if scale > maxGrid/den {
		return amount{whole, num, den}
	}
	past := a.num * (den / common) % scale // how far a lies past a tick, on the common grid
	if past == 0 {
		return amount{whole, num, den}
	}
	grid := scale * den
	if num = num*scale - (scale - past); num < 0 {
		whole, num = whole-1, num+grid
	}
	return amount{whole, num, grid}
}

func (a amount) ceil() int64 { return a.whole + min(a.num, 1) }

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// readAmount reads 8 bytes of whole, and then num and den, which share the rest of b equally.
func readAmount(b []byte) amount {
	a := amount{whole: readInt(b)}
	width := (len(b) - 8) / 2
	for i := width - 1; i >= 0; i-- {
		a.num = a.num<<8 | int64(b[8+i])
		a.den = a.den<<8 | int64(b[8+width+i])
	}
	return a
}

func appendAmount(b []byte, a amount) []byte {
	width := (bits.Len64(uint64(a.den)) + 7) / 8
	b = appendInt(b, a.whole)
	b = appendInt(b, a.num)[:len(b)+width]
	return appendInt(b, a.den)[:len(b)+width]
}

func readInt(b []byte) int64 { return int64(binary.LittleEndian.Uint64(b)) }

func putInt(b []byte, n int64) { binary.LittleEndian.PutUint64(b, uint64(n)) }

func appendInt(b []byte, n int64) []byte { return binary.LittleEndian.AppendUint64(b, uint64(n)) }
