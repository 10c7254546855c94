package vm

import "unsafe"

const pageBytes = 4 << 10

// arena is the memory that each run starts on. It is sized so that a limiter's script allocates
// nothing; a run that needs more gets it from Go.
type arena struct {
	text      slab[byte]
	values    slab[Value]
	nodes     slab[node]
	tables    slab[Table]
	functions slab[function]
	upvalues  slab[upvalue]
	captures  slab[*upvalue]
}

func newArena() arena {
	return arena{
		text:      slab[byte]{items: make([]byte, 32<<10)},
		values:    slab[Value]{items: make([]Value, 2048)},
		nodes:     slab[node]{items: make([]node, 512)},
		tables:    slab[Table]{items: make([]Table, 128)},
		functions: slab[function]{items: make([]function, 64)},
		upvalues:  slab[upvalue]{items: make([]upvalue, 128)},
		captures:  slab[*upvalue]{items: make([]*upvalue, 256)},
	}
}

func (a *arena) reset() {
	a.text.reset()
	a.values.reset()
	a.nodes.reset()
	a.tables.reset()
	a.functions.reset()
	a.upvalues.reset()
	a.captures.reset()
}

type slab[T any] struct {
	items []T
	used  int
}

// take returns n zero items.
func (s *slab[T]) take(m *Machine, n int) []T {
	if end := s.used + n; end <= len(s.items) {
		taken := s.items[s.used:end:end]
		s.used = end
		return taken
	}
	var item T
	m.Charge(n * int(unsafe.Sizeof(item)))
	return Allocate[T](n)
}

// Allocate makes a slice that a script can make large, and has the system map its pages now. Go cannot interrupt
// a copy, and one into many megabytes of unmapped pages keeps the collector, and so Raft's heartbeats, waiting.
func Allocate[T any](n int) []T {
	var zero T
	items, perPage := make([]T, n), pageBytes/int(unsafe.Sizeof(zero))
	for i := perPage; i < n; i += perPage {
		items[i] = zero
	}
	return items
}

func (s *slab[T]) reset() {
	if s.used > 0 {
		clear(s.items[:s.used])
		s.used = 0
	}
}

// NewString returns a Lua string with a copy of b. It lasts until the machine is reset.
func (m *Machine) NewString(b []byte) Value {
	text := m.text.take(m, len(b))
	copy(text, b)
	return Borrow(text)
}

// toText returns a string or a number as a string.
func (m *Machine) toText(v Value) string {
	if !v.isNumber() {
		return v.Str()
	}
	var digits [maxNumberBytes]byte
	return m.NewString(appendNumber(digits[:0], v.Float(), numberDigits)).Str()
}

// builder makes a string within the allocation budget.
type builder struct {
	m   *Machine
	buf []byte
}

// reserve makes room to append n bytes to buf.
func (b *builder) reserve(n int) {
	if len(b.buf)+n > cap(b.buf) {
		b.buf = append(b.m.text.take(b.m, max(2*cap(b.buf), len(b.buf)+n, 48))[:0], b.buf...)
	}
}

func (b *builder) add(s string) {
	b.reserve(len(s))
	b.buf = append(b.buf, s...)
}

func (b *builder) addByte(c byte) {
	b.reserve(1)
	b.buf = append(b.buf, c)
}

func (b *builder) pad(c byte, n int) {
	for range n {
		b.addByte(c)
	}
}

// addText adds a string or a number.
func (b *builder) addText(v Value) {
	if v.isNumber() {
		b.reserve(maxNumberBytes)
		b.buf = appendNumber(b.buf, v.Float(), numberDigits)
	} else {
		b.add(v.Str())
	}
}

func (b *builder) value() Value { return Borrow(b.buf) }
