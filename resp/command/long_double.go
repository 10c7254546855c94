package command

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// Redis adds the floats in strings and hashes as x86 long doubles, and keeps 17 decimals of the sum.
const (
	longDoubleBits     = 64
	longDoubleMaxExp   = 16384 - longDoubleBits
	longDoubleMinExp   = -16444 - longDoubleBits
	longDoubleDecimals = 17
	longDoubleScale    = 1e17
	maxLongDoubleBytes = 5<<10 - 1
	maxUint64Digits    = 19
)

// longDouble is mantissa × 2^exponent, with the mantissa's top bit set unless it is 0. Everyday
// numbers need no allocation; the text of others goes through math/big.
type longDouble struct {
	mantissa uint64
	exponent int // past longDoubleMaxExp for an infinity
	negative bool
}

var largestLongDouble = longDouble{mantissa: math.MaxUint64, exponent: longDoubleMaxExp}

func (x longDouble) isInf() bool { return x.exponent > longDoubleMaxExp }

func (x longDouble) negated() longDouble {
	x.negative = !x.negative && x.mantissa != 0
	return x
}

// roundLongDouble rounds (high + low/2^64) × 2^exponent to the nearest, and a tie to even.
func roundLongDouble(high, low uint64, exponent int, negative bool) longDouble {
	if high == 0 {
		if low == 0 {
			return longDouble{}
		}
		high, low, exponent = low, 0, exponent-64
	}
	shift := bits.LeadingZeros64(high)
	high, low, exponent = high<<shift|low>>(64-shift), low<<shift, exponent-shift
	if low|high&1 > 1<<63 {
		if high++; high == 0 {
			high, exponent = 1<<63, exponent+1
		}
	}
	return longDouble{high, exponent, negative}
}

// shiftDown divides high + low/2^64 by 2^shift. The last bit is set if any that were lost were.
func shiftDown(high, low uint64, shift int) (uint64, uint64) {
	for shift = min(shift, 128); shift > 0; shift -= 64 {
		step := min(shift, 64)
		high, low = high>>step, high<<(64-step)|low>>step|min(low<<(64-step), 1)
	}
	return high, low
}

func parseLongDouble(word []byte) (longDouble, bool) {
	digits, negative := bytes.CutPrefix(word, []byte("-"))
	var numerator, denominator uint64 = 0, 1
	count, point := 0, false
	for _, b := range digits {
		if b == '.' && !point {
			point = true
			continue
		}
		if count++; b-'0' > 9 || count > maxUint64Digits {
			return parseAnyLongDouble(word)
		}
		if numerator = numerator*10 + uint64(b-'0'); point {
			denominator *= 10
		}
	}
	if numerator == 0 {
		return longDouble{}, count > 0
	}
	// Scaled so that their quotient is between 1/2 and 1, which fills the mantissa.
	up, down := bits.LeadingZeros64(numerator), bits.LeadingZeros64(denominator)
	top, next, exponent := numerator<<up, uint64(0), down-up-64
	if denominator <<= down; top >= denominator {
		top, next, exponent = top>>1, top<<63, exponent+1
	}
	high, rest := bits.Div64(top, next, denominator)
	low, rest := bits.Div64(rest, 0, denominator)
	return roundLongDouble(high, low|min(rest, 1), exponent, negative), true
}

func parseAnyLongDouble(word []byte) (longDouble, bool) {
	if len(word) > maxLongDoubleBytes {
		return longDouble{}, false
	}
	rough, inRange, ok := readDouble(word)
	switch {
	case !ok || inRange && rough == 0:
		return longDouble{}, ok
	case inRange && math.IsInf(rough, 0):
		return longDouble{1 << 63, longDoubleMaxExp + 1, rough < 0}, true
	}
	value, _, err := big.ParseFloat(string(word), 0, longDoubleBits, big.ToNearestEven)
	if err != nil || value.IsInf() || value.Sign() == 0 {
		return longDouble{}, false
	}
	x := longDouble{exponent: value.MantExp(value) - longDoubleBits, negative: value.Signbit()}
	x.mantissa, _ = value.SetMantExp(value.Abs(value), longDoubleBits).Uint64()
	return x, longDoubleMinExp <= x.exponent && !x.isInf()
}

func (x longDouble) compareSize(y longDouble) int {
	if x.mantissa == 0 || y.mantissa == 0 || x.exponent == y.exponent {
		return cmp.Compare(x.mantissa, y.mantissa)
	}
	return cmp.Compare(x.exponent, y.exponent)
}

func (x longDouble) compare(y longDouble) int {
	switch {
	case x.negative && y.negative:
		return y.compareSize(x)
	case x.negative:
		return -1
	case y.negative:
		return 1
	}
	return x.compareSize(y)
}

// add returns the sum, and whether that is finite.
func (x longDouble) add(y longDouble) (longDouble, bool) {
	if x.compareSize(y) < 0 {
		x, y = y, x
	}
	if x.isInf() || y.mantissa == 0 {
		return x, !x.isInf()
	}
	// Both move down a bit, to leave room for a carry.
	high, low := shiftDown(x.mantissa, 0, 1)
	otherHigh, otherLow := shiftDown(y.mantissa, 0, x.exponent-y.exponent+1)
	var carry uint64
	if x.negative == y.negative {
		low, carry = bits.Add64(low, otherLow, 0)
		high += otherHigh + carry
	} else {
		low, carry = bits.Sub64(low, otherLow, 0)
		high -= otherHigh + carry
	}
	sum := roundLongDouble(high, low, x.exponent+1, x.negative)
	return sum, !sum.isInf()
}

// appendTo appends a finite number, rounded to 17 decimals and without zeros at their end.
func (x longDouble) appendTo(dst []byte) []byte {
	if x.exponent > 0 {
		if x.negative {
			dst = append(dst, '-')
		}
		whole := new(big.Int).SetUint64(x.mantissa)
		return whole.Lsh(whole, uint(x.exponent)).Append(dst, 10)
	}
	places := -x.exponent
	whole := x.mantissa >> places
	high, low := bits.Mul64(x.mantissa-whole<<places, longDoubleScale)
	if places < 64 {
		high, low = high<<(64-places)|low>>places, low<<(64-places)
	}
	decimals, rest := shiftDown(high, low, places-64)
	if rest|decimals&1 > 1<<63 {
		decimals++
	}
	if decimals == longDoubleScale {
		whole, decimals = whole+1, 0
	}
	if x.negative && whole|decimals != 0 {
		dst = append(dst, '-')
	}
	if dst = strconv.AppendUint(dst, whole, 10); decimals == 0 {
		return dst
	}
	dst = strconv.AppendUint(dst, longDoubleScale+decimals, 10)
	dst[len(dst)-longDoubleDecimals-1] = '.' // in place of the 1 that kept the leading zeros
	return bytes.TrimRight(dst, "0")
}
