package resp

import (
	"bytes"
	"math"
	"strconv"
)

// ParseInt reads a 64-bit integer in its one canonical form, as Redis does: no plus sign, space,
// leading zero or "-0".
func ParseInt(text []byte) (int64, bool) {
	digits, limit := text, uint64(math.MaxInt64)
	negative := len(text) > 1 && text[0] == '-'
	if negative {
		digits, limit = text[1:], limit+1
	}
	// Nineteen digits cannot overflow a uint64.
	if len(digits) == 0 || len(digits) > 19 || (digits[0] == '0' && len(text) > 1) {
		return 0, false
	}
	var n uint64
	for _, b := range digits {
		if b -= '0'; b > 9 {
			return 0, false
		}
		n = n*10 + uint64(b)
	}
	if n > limit {
		return 0, false
	}
	if negative {
		n = -n
	}
	return int64(n), true
}

// AppendDouble appends the shortest text that reads back as value, laid out as Redis lays out a score.
func AppendDouble(buf []byte, value float64) []byte {
	switch {
	case math.IsNaN(value):
		return append(buf, "nan"...)
	case math.Signbit(value):
		buf, value = append(buf, '-'), -value
	}
	switch {
	case math.IsInf(value, 0):
		return append(buf, "inf"...)
	case value <= 1<<62 && value == math.Trunc(value):
		return strconv.AppendInt(buf, int64(value), 10)
	}

	var scratch [32]byte
	scientific := strconv.AppendFloat(scratch[:0], value, 'e', -1, 64)
	mark := bytes.IndexByte(scientific, 'e')
	exponent, _ := strconv.Atoi(string(scientific[mark+1:]))
	decimals := max(mark-2, 0) - exponent // negative when the digits are followed by zeros
	if (decimals > -8 && decimals < 7) || (exponent > -4 && exponent < 4) {
		return strconv.AppendFloat(buf, value, 'f', -1, 64)
	}
	buf = append(buf, scientific[:mark+2]...)
	return strconv.AppendInt(buf, int64(max(exponent, -exponent)), 10)
}
