package vm

import (
	"math"
	"strings"
)

const (
	maxStructIntBytes = 32
	widestAlignment   = 8
)

func (m *Machine) openStruct() {
	m.DefineLibrary("struct", Library{"pack": Func(structPack), "unpack": pushing(structUnpack), "size": Func(structSize)})
}

// structFormat walks the fields of a format. After next, option and size describe one field.
type structFormat struct {
	m         *Machine
	rest      string
	bigEndian bool
	alignment int
	option    byte
	size      int
}

func newStructFormat(m *Machine, args []Value) structFormat {
	return structFormat{m: m, rest: beforeZero(m.stringArg(args, 0)), alignment: 1}
}

func (f *structFormat) next() bool {
	for f.rest != "" {
		f.m.Poll()
		f.option, f.rest = f.rest[0], f.rest[1:]
		switch f.option {
		case ' ':
		case '<', '>':
			f.bigEndian = f.option == '>'
		case '!':
			if f.alignment = f.count(widestAlignment); f.alignment == 0 || f.alignment&(f.alignment-1) != 0 {
				f.m.failf("alignment %d is not a power of 2", f.alignment)
			}
		default:
			f.size = f.fieldSize()
			return true
		}
	}
	return false
}

func (f *structFormat) fieldSize() int {
	switch f.option {
	case 's':
		return 0
	case 'b', 'B', 'x':
		return 1
	case 'h', 'H':
		return 2
	case 'f':
		return 4
	case 'l', 'L', 'T', 'd':
		return 8
	case 'c':
		return f.count(1)
	case 'i', 'I':
		size := f.count(4)
		if size > maxStructIntBytes {
			f.m.failf("integral size %d is larger than limit of %d", size, maxStructIntBytes)
		}
		return size
	}
	f.m.failArgument(0, "invalid format option '"+string([]byte{f.option})+"'")
	return 0
}

func (f *structFormat) count(fallback int) int {
	if !isDigit(byteAt(f.rest, 0)) {
		return fallback
	}
	n := 0
	for ; isDigit(byteAt(f.rest, 0)); f.rest = f.rest[1:] {
		if n = n*10 + int(f.rest[0]-'0'); n > math.MaxInt32 {
			f.m.failf("integral size overflow")
		}
	}
	return n
}

// padding returns how many bytes align the field when it would start at offset.
func (f *structFormat) padding(offset int) int {
	if f.size == 0 || f.option == 'c' {
		return 0
	}
	size := min(f.size, f.alignment)
	return (size - offset&(size-1)) & (size - 1)
}

// shift returns the place in the field's number of its i-th byte.
func (f *structFormat) shift(i int) int {
	if f.bigEndian {
		return 8 * (f.size - 1 - i)
	}
	return 8 * i
}

func structPack(m *Machine, args []Value) Value {
	f, b := newStructFormat(m, args), builder{m: m}
	m.push(Nil) // a missing first argument is reported as nil
	args = m.stack[m.top-len(args)-1 : m.top]
	for arg := 1; f.next(); {
		b.pad(0, f.padding(len(b.buf)))
		switch f.option {
		case 'x':
			b.addByte(0)
			continue
		case 's':
			b.add(m.stringArg(args, arg))
			b.addByte(0)
		case 'c':
			s := m.stringArg(args, arg)
			if len(s) < f.size {
				m.failArgument(arg+1, "string too short")
			}
			if f.size > 0 {
				s = s[:f.size]
			}
			b.add(s)
		default:
			bits := f.encode(m.numberArg(args, arg))
			for i := range f.size {
				b.addByte(byte(bits >> f.shift(i)))
			}
		}
		arg++
	}
	return b.value()
}

func (f *structFormat) encode(n float64) uint64 {
	switch f.option {
	case 'f':
		return uint64(math.Float32bits(float32(n)))
	case 'd':
		return math.Float64bits(n)
	}
	return truncateUnsigned(n)
}

func (f *structFormat) decode(field string) float64 {
	var bits uint64
	for i := range f.size {
		bits |= uint64(field[i]) << f.shift(i)
	}
	switch {
	case f.option == 'f':
		return float64(math.Float32frombits(uint32(bits)))
	case f.option == 'd':
		return math.Float64frombits(bits)
	case isUpper(f.option):
		return float64(bits)
	}
	unused := max(64-8*f.size, 0)
	return float64(int64(bits<<unused) >> unused)
}

func structUnpack(m *Machine, args []Value) {
	f, data, at, base := newStructFormat(m, args), m.stringArg(args, 1), m.longArgOr(args, 2, 1), m.top
	if at == 0 {
		m.failArgument(2, "offset must be 1 or greater")
	}
	need := func(size int) {
		if at < 0 || size < 0 || at > len(data)-size {
			m.failArgument(1, "data string too short")
		}
	}
	for at--; f.next(); at += f.size {
		at += f.padding(at)
		if need(f.size); m.top-base >= maxResults {
			m.failf("stack overflow (too many results)")
		}
		switch f.option {
		case 'x':
		case 's':
			text, _, ended := strings.Cut(data[at:], "\x00")
			if !ended {
				m.failf("unfinished string in data")
			}
			m.push(String(text))
			f.size = len(text) + 1
		case 'c':
			if f.size == 0 {
				f.size = m.popSize(base)
				need(f.size)
			}
			m.push(String(data[at : at+f.size]))
		default:
			m.push(Number(f.decode(data[at:])))
		}
	}
	m.push(integer(at + 1))
}

// popSize takes the last result as the length of a c0 field.
func (m *Machine) popSize(base int) int {
	size, ok := m.stack[m.top-1].ToNumber()
	if !ok || m.top == base {
		m.failf("format 'c0' needs a previous size")
	}
	m.top--
	return int(Truncate(size))
}

func structSize(m *Machine, args []Value) Value {
	size := 0
	for f := newStructFormat(m, args); f.next(); size += f.padding(size) + f.size {
		if f.option == 's' {
			m.failArgument(0, "option 's' has no fixed size")
		}
		if f.option == 'c' && f.size == 0 {
			m.failArgument(0, "option 'c0' has no fixed size")
		}
	}
	return integer(size)
}
