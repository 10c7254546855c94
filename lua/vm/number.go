package vm

import (
	"math"
	"strconv"
	"strings"
)

const (
	numberDigits   = 14 // that tostring keeps
	maxNumberBytes = 24 // that it writes
	whitespace     = " \t\n\v\f\r"
)

// Truncate converts as C does on x86, where a number out of range becomes the least integer.
func Truncate(n float64) int64 {
	if n >= -(1<<63) && n < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// truncateUnsigned is Truncate for C's unsigned long.
func truncateUnsigned(n float64) uint64 {
	if n >= 1<<63 {
		return uint64(Truncate(n-(1<<63))) ^ 1<<63
	}
	return uint64(Truncate(n))
}

func isFinite(n float64) bool { return math.Abs(n) <= math.MaxFloat64 }

// appendNumber is C's %.*g.
func appendNumber(dst []byte, n float64, digits int) []byte {
	if whole := int64(n); digits == numberDigits && math.Abs(n) < 1e14 && float64(whole) == n && whole != 0 {
		return strconv.AppendInt(dst, whole, 10)
	}
	if isFinite(n) {
		return strconv.AppendFloat(dst, n, 'g', digits, 64)
	}
	if math.Signbit(n) {
		dst = append(dst, '-')
	}
	if math.IsNaN(n) {
		return append(dst, "nan"...)
	}
	return append(dst, "inf"...)
}

// parseNumber reads a whole string as Lua's tonumber does.
func parseNumber(s string) (float64, bool) {
	if len(s) > 0 && len(s) < 19 {
		var whole int64
		i := 0
		for ; i < len(s) && isDigit(s[i]); i++ {
			whole = whole*10 + int64(s[i]-'0')
		}
		if i == len(s) {
			return float64(whole), true
		}
	}
	s = trimSpace(beforeZero(s))
	n, length := scanNumber(s)
	return n, length > 0 && length == len(s)
}

// scanNumber is C's strtod: it returns the number that s starts with and its length, 0 for none.
func scanNumber(s string) (float64, int) {
	i, sign := 0, 1.0
	if s != "" && (s[0] == '-' || s[0] == '+') {
		if i++; s[0] == '-' {
			sign = -1
		}
	}
	digit, exponent := isDigit, byte('e')
	switch rest := s[i:]; {
	case rest != "" && rest[0] > '0' && rest[0] <= '9':
	case hasPrefixFold(rest, "infinity"):
		return math.Inf(int(sign)), i + len("infinity")
	case hasPrefixFold(rest, "inf"):
		return math.Inf(int(sign)), i + len("inf")
	case hasPrefixFold(rest, "nan"):
		return math.Copysign(math.NaN(), sign), i + len("nan")
	case hasPrefixFold(rest, "0x") && span(strings.TrimPrefix(rest[2:], "."), 0, isHexDigit) > 0:
		digit, exponent = isHexDigit, 'p'
		i += 2
	}
	end := span(s, i, digit)
	digits := end - i
	if end < len(s) && s[end] == '.' {
		end = span(s, end+1, digit)
		digits = end - i - 1
	}
	if digits == 0 {
		return 0, 0
	}
	text := s[:end]
	if exponent == 'p' {
		text += "p0" // which Go requires
	}
	if i = end + 1; i < len(s) && toLower(s[end]) == exponent {
		if s[i] == '-' || s[i] == '+' {
			i++
		}
		if after := span(s, i, isDigit); after > i {
			text, end = s[:after], after
		}
	}
	n, _ := strconv.ParseFloat(text, 64) // only the range can be wrong, and then n is infinite as in C
	return n, end
}

// modulo is Lua 5.1's %. The conversion stops a fused multiply-add, which would round differently.
func modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// power is math.Pow with the roundings and the sign of NaN that C gives in the common cases.
func power(a, b float64) float64 {
	if a == 10 && b == math.Trunc(b) && math.Abs(b) > 22 && math.Abs(b) < 400 {
		n, _ := scanNumber("1e" + strconv.Itoa(int(b)))
		return n
	}
	return invalidAsC(math.Pow(a, b), a, b)
}

// invalidAsC passes on an operand that is NaN, and makes a new NaN negative, as x86 does.
func invalidAsC(result, a, b float64) float64 {
	switch {
	case !math.IsNaN(result):
		return result
	case math.IsNaN(a):
		return a
	case math.IsNaN(b):
		return b
	}
	return math.Copysign(result, -1)
}
