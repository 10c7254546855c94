package vm

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// conversion is one of C's % directives. Go's fmt would count runes, and differs in several flags.
type conversion struct {
	flags     string
	width     int
	precision int // -1 if not given
	verb      byte
}

func (c conversion) has(flag byte) bool { return strings.IndexByte(c.flags, flag) >= 0 }

func stringFormat(m *Machine, args []Value) Value {
	format, b := m.stringArg(args, 0), builder{m: m}
	for arg := 1; ; {
		text, rest, found := strings.Cut(format, "%")
		if b.add(text); !found {
			return b.value()
		}
		if format, found = strings.CutPrefix(rest, "%"); found {
			b.addByte('%')
			continue
		}
		if arg >= len(args) {
			m.failArgument(arg, "no value")
		}
		var c conversion
		c, format = m.parseConversion(format)
		c.write(&b, args, arg)
		arg++
	}
}

func (m *Machine) parseConversion(format string) (c conversion, rest string) {
	const flags = "-+ #0"
	i := len(format) - len(strings.TrimLeft(format, flags))
	if i > len(flags) {
		m.failf("invalid format (repeated flags)")
	}
	number := func() (n int) {
		for start := i; isDigit(byteAt(format, i)); i++ {
			if i-start == 2 {
				m.failf("invalid format (width or precision too long)")
			}
			n = n*10 + int(format[i]-'0')
		}
		return n
	}
	c.flags, c.precision = format[:i], -1
	if c.width = number(); byteAt(format, i) == '.' {
		i++
		c.precision = number()
	}
	c.verb = byteAt(format, i)
	return c, format[min(i+1, len(format)):]
}

func (c conversion) write(b *builder, args []Value, arg int) {
	m := b.m
	switch c.verb {
	case 'd', 'i':
		n := Truncate(m.numberArg(args, arg))
		c.writeInteger(b, c.sign(n < 0), uint64(max(n, -n)), 10)
	case 'u':
		c.writeInteger(b, "", truncateUnsigned(m.numberArg(args, arg)), 10)
	case 'o':
		c.writeInteger(b, "", truncateUnsigned(m.numberArg(args, arg)), 8)
	case 'x', 'X':
		n, prefix := truncateUnsigned(m.numberArg(args, arg)), ""
		if c.has('#') && n != 0 {
			prefix = "0" + string(c.verb)
		}
		c.writeInteger(b, prefix, n, 16)
	case 'e', 'E', 'f', 'g', 'G':
		c.writeFloat(b, m.numberArg(args, arg))
	case 'c':
		start, code := len(b.buf), m.numberArg(args, arg)
		if math.Abs(code) > math.MaxInt32 {
			code = 0
		}
		c.writePadded(b, "", 0, []byte{byte(Truncate(code))}, false)
		b.buf = b.buf[:start+len(beforeZero(Borrow(b.buf[start:]).Str()))]
	case 's':
		s := m.stringArg(args, arg)
		if c.precision >= 0 {
			s = beforeZero(s[:min(c.precision, len(s))])
		} else if len(s) < 100 { // Lua passes a longer one around C's sprintf
			s = beforeZero(s)
		}
		c.writePadded(b, "", 0, String(s).Bytes(), false)
	case 'q':
		writeQuoted(b, m.stringArg(args, arg))
	default:
		m.failf("invalid option '%%%s' to 'format'", beforeZero(string([]byte{c.verb})))
	}
}

func (c conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.has('+'):
		return "+"
	case c.has(' '):
		return " "
	}
	return ""
}

func (c conversion) writePadded(b *builder, prefix string, zeros int, text []byte, mayFillWithZeros bool) {
	gap := max(c.width-len(prefix)-zeros-len(text), 0)
	switch {
	case c.has('-'):
	case c.has('0') && mayFillWithZeros:
		zeros, gap = zeros+gap, 0
	default:
		b.pad(' ', gap)
		gap = 0
	}
	b.add(prefix)
	b.pad('0', zeros)
	b.reserve(len(text))
	b.buf = append(b.buf, text...)
	b.pad(' ', gap)
}

func (c conversion) applyCase(text []byte) []byte {
	if isUpper(c.verb) {
		for i := range text {
			text[i] = toUpper(text[i])
		}
	}
	return text
}

func (c conversion) writeInteger(b *builder, prefix string, n uint64, base int) {
	digits := make([]byte, 0, maxNumberBytes)
	if n != 0 || c.precision != 0 {
		digits = strconv.AppendUint(digits, n, base)
	}
	zeros := max(c.precision-len(digits), 0)
	if base == 8 && c.has('#') && (n != 0 || len(digits) == 0) {
		zeros = max(zeros, 1)
	}
	c.writePadded(b, prefix, zeros, c.applyCase(digits), c.precision < 0)
}

func (c conversion) writeFloat(b *builder, n float64) {
	text, size, precision := make([]byte, 0, 64), math.Abs(n), c.precision
	if precision < 0 {
		precision = 6
	}
	switch verb := toLower(c.verb); {
	case !isFinite(n):
		text = appendNumber(text, size, 0)
	case !c.has('#'):
		text = strconv.AppendFloat(text, size, verb, precision, 64)
	default:
		text = alternateFloat(size, verb, precision)
	}
	c.writePadded(b, c.sign(math.Signbit(n)), 0, c.applyCase(text), isFinite(n))
}

// alternateFloat is the # form, which always has a point and keeps its trailing zeros.
func alternateFloat(n float64, verb byte, precision int) []byte {
	if verb == 'g' {
		verb, precision = 'e', max(precision, 1)-1
		_, digits, _ := strings.Cut(strconv.FormatFloat(n, verb, precision, 64), "e")
		if exponent, _ := strconv.Atoi(digits); exponent >= -4 && exponent <= precision {
			verb, precision = 'f', precision-exponent
		}
	}
	text := strconv.AppendFloat(nil, n, verb, precision, 64)
	switch {
	case precision > 0:
		return text
	case verb == 'f':
		return append(text, '.')
	}
	return bytes.Replace(text, []byte("e"), []byte(".e"), 1)
}

func writeQuoted(b *builder, s string) {
	b.addByte('"')
	for i := range len(s) {
		switch c := s[i]; c {
		case '"', '\\', '\n':
			b.addByte('\\')
			b.addByte(c)
		case '\r':
			b.add(`\r`)
		case 0:
			b.add(`\000`)
		default:
			b.addByte(c)
		}
	}
	b.addByte('"')
}
