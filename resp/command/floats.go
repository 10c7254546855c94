package command

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strconv"
	"unsafe"

	"sluice/resp"
)

const (
	errNotFloat      = "ERR value is not a valid float"
	errOverflow      = "ERR increment or decrement would overflow"
	errFloatOverflow = "ERR increment would produce NaN or Infinity"

	maxIntegerBytes = 20
)

func addInt64(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum > a) == (b > 0)
}

// readDouble reads what C's strtod reads, but for NaN. A number out of range becomes an infinity or 0.
func readDouble(word []byte) (value float64, inRange, ok bool) {
	if n, whole := resp.ParseInt(word); whole {
		return float64(n), true, true
	}
	text, exponentMarks := unsafe.String(unsafe.SliceData(word), len(word)), "eE"
	if bytes.ContainsAny(word, "xX") {
		if bytes.IndexByte(word, '_') >= 0 {
			return 0, false, false
		}
		if exponentMarks = "pP"; !bytes.ContainsAny(word, exponentMarks) {
			text += "p0" // Go insists on an exponent
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return value, false, errors.Is(err, strconv.ErrRange)
	case value == 0:
		if at := bytes.IndexAny(word, exponentMarks); at >= 0 {
			word = word[:at]
		}
		return value, len(bytes.Trim(word, "+-0.xX")) == 0, true
	}
	return value, true, !math.IsNaN(value) && bytes.IndexByte(word, '_') < 0
}

// Redis adds floats in strings and hashes as x86 long doubles, and keeps 17 decimals of the sum.
const (
	longDoubleBits     = 64
	longDoubleMaxExp   = 16384
	longDoubleMinExp   = -16444
	longDoubleDecimals = 17
	maxLongDoubleBytes = 5<<10 - 1
)

func parseLongDouble(word []byte) (*big.Float, bool) {
	if len(word) > maxLongDoubleBytes {
		return nil, false
	}
	rough, inRange, ok := readDouble(word)
	if !ok {
		return nil, false
	}
	value := new(big.Float).SetPrec(longDoubleBits)
	if inRange && (rough == 0 || math.IsInf(rough, 0)) {
		return value.SetFloat64(rough), true
	}
	if _, _, err := value.Parse(string(word), 0); err != nil || value.IsInf() || value.Sign() == 0 {
		return nil, false
	}
	exponent := value.MantExp(nil)
	return value, longDoubleMinExp <= exponent && exponent <= longDoubleMaxExp
}

// addLongDoubles reports whether the sum is finite. If it overflows, it is an infinity.
func addLongDoubles(a, b *big.Float) (*big.Float, bool) {
	sum := new(big.Float).SetPrec(longDoubleBits)
	if a.IsInf() || b.IsInf() {
		return sum, false
	}
	if sum.Add(a, b).MantExp(nil) > longDoubleMaxExp {
		return sum.SetInf(sum.Signbit()), false
	}
	return sum, true
}

func appendLongDouble(dst []byte, value *big.Float) []byte {
	if value.MantExp(nil) < -longDoubleBits { // far below the last decimal, and slow to convert
		return append(dst, '0')
	}
	start := len(dst)
	dst = bytes.TrimSuffix(bytes.TrimRight(value.Append(dst, 'f', longDoubleDecimals), "0"), []byte("."))
	if string(dst[start:]) == "-0" {
		return append(dst[:start], '0')
	}
	return dst
}

// appendFloatSum adds two floats given as text, or returns an error reply's text: notStored if the
// stored one is not a number.
func appendFloatSum(dst, stored, increment []byte, notStored string) ([]byte, string) {
	if a, whole := resp.ParseInt(stored); whole {
		if b, whole := resp.ParseInt(increment); whole {
			if sum, fits := addInt64(a, b); fits {
				return strconv.AppendInt(dst, sum, 10), ""
			}
		}
	}
	a, ok := parseLongDouble(stored)
	if !ok {
		return nil, notStored
	}
	b, ok := parseLongDouble(increment)
	if !ok {
		return nil, errNotFloat
	}
	sum, finite := addLongDoubles(a, b)
	if !finite {
		return nil, errFloatOverflow
	}
	return appendLongDouble(dst, sum), ""
}
