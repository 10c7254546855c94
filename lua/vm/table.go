package vm

import (
	"math"
	"math/bits"
	"unsafe"
)

// Table is a Lua table. Its hashing, growth and collision rules are those of Lua 5.1, because
// scripts can see them: in the order of pairs and cjson.encode, and in the length of a list with holes.
type Table struct {
	array    []Value
	nodes    []node // none, or a power of two
	meta     *Table
	free     int32 // nodes from here on have been used
	readOnly bool
}

type node struct {
	key, value Value
	hash       uint32
	next       int32 // one more than the index of the next node in the chain, or 0
}

const maxArrayBits = 26

// NewTable returns a table with room for a list and for other fields. It lasts until the machine is reset.
func (m *Machine) NewTable(listed, fields int) *Table {
	t := &m.tables.take(m, 1)[0]
	if listed > 0 {
		t.array = m.values.take(m, listed)
	}
	if fields > 0 {
		t.makeNodes(m, fields)
	}
	return t
}

// Refill empties a table and returns its new list of n nils, which lasts until the machine is reset.
func (m *Machine) Refill(t *Table, n int) []Value {
	*t = Table{array: m.values.take(m, n)}
	return t.array
}

// Value returns t as a Lua value.
func (t *Table) Value() Value { return reference(KindTable, unsafe.Pointer(t)) }

// List returns the slots that the table has for the keys from 1 up, to read or write.
func (t *Table) List() []Value { return t.array }

// HasFields reports whether the table may have keys beyond its List.
func (t *Table) HasFields() bool { return len(t.nodes) > 0 }

// At returns t[i], without metamethods.
func (t *Table) At(i int) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return t.get(integer(i))
}

// Field returns t[name], without metamethods.
func (t *Table) Field(name string) Value { return t.field(name, hashString(name)) }

func (t *Table) field(name string, hash uint32) Value {
	if len(t.nodes) == 0 {
		return Nil
	}
	for n := &t.nodes[int(hash)&(len(t.nodes)-1)]; ; n = &t.nodes[n.next-1] {
		if n.hash == hash && n.key.is(KindString) && n.key.Str() == name {
			return n.value
		}
		if n.next == 0 {
			return Nil
		}
	}
}

func (t *Table) get(key Value) Value {
	if i, ok := t.arrayIndex(key); ok {
		return t.array[i]
	}
	if i := t.find(key, hashValue(key)); i >= 0 {
		return t.nodes[i].value
	}
	return Nil
}

func (t *Table) arrayIndex(key Value) (int, bool) {
	i := int(key.Float())
	return i - 1, key.isNumber() && uint(i-1) < uint(len(t.array)) && float64(i) == key.Float()
}

func hashString(s string) uint32 {
	hash := uint32(len(s))
	for i := len(s) - 1; i >= 0; i-- {
		hash ^= hash<<5 + hash>>2 + uint32(s[i])
	}
	return hash
}

func hashValue(v Value) uint32 {
	switch v.Kind() {
	case KindString:
		return hashString(v.Str())
	case KindNumber:
		if v.Float() == 0 {
			return 0
		}
		return uint32(v.bits) + uint32(v.bits>>32)
	case KindBool:
		return uint32(v.bits - 1)
	}
	return uint32(uintptr(v.ptr))
}

// home returns the node at which the chain for a key starts.
func (t *Table) home(key Value, hash uint32) int {
	mask := uint32(len(t.nodes) - 1)
	if kind := key.Kind(); kind == KindString || kind == KindBool {
		return int(hash & mask)
	}
	return int(hash % (mask | 1))
}

// find returns the index of the key's node, or -1.
func (t *Table) find(key Value, hash uint32) int {
	if len(t.nodes) == 0 {
		return -1
	}
	i := t.home(key, hash)
	for i >= 0 && (t.nodes[i].hash != hash || !rawEqual(t.nodes[i].key, key)) {
		i = int(t.nodes[i].next) - 1
	}
	return i
}

// slot returns the place of a key's value, and makes one if need be. The key is not nil or NaN.
func (t *Table) slot(m *Machine, key Value, hash uint32) *Value {
	if i, ok := t.arrayIndex(key); ok {
		return &t.array[i]
	}
	m.Poll()
	if i := t.find(key, hash); i >= 0 {
		return &t.nodes[i].value
	}
	n := t.claim(key, hash)
	if n == nil {
		t.rehash(m, key)
		return t.slot(m, key, hash)
	}
	n.key, n.hash = key, hash
	return &n.value
}

// claim links a node for a new key into its chain, or returns nil if the table is full.
func (t *Table) claim(key Value, hash uint32) *node {
	if len(t.nodes) == 0 {
		return nil
	}
	home := t.home(key, hash)
	occupant := &t.nodes[home]
	if occupant.value.isNil() {
		return occupant
	}
	for t.free > 0 && !t.nodes[t.free-1].key.isNil() {
		t.free--
	}
	if t.free == 0 {
		return nil
	}
	link := t.free
	t.free--
	spare := &t.nodes[t.free]
	before := t.home(occupant.key, occupant.hash)
	if before == home {
		spare.next, occupant.next = occupant.next, link
		return spare
	}
	// The occupant belongs to another chain, so it is the one to move.
	for int(t.nodes[before].next)-1 != home {
		before = int(t.nodes[before].next) - 1
	}
	t.nodes[before].next = link
	*spare, *occupant = *occupant, node{}
	return occupant
}

// rehash sizes the table for its keys and one more. The array is the largest power of two that
// would be over half full.
func (t *Table) rehash(m *Machine, extra Value) {
	var perPower [maxArrayBits + 1]int32
	total, candidates := 0, 0
	count := func(key Value) {
		total++
		if n := key.Float(); key.isNumber() && n >= 1 && n <= 1<<maxArrayBits && n == math.Trunc(n) {
			perPower[bits.Len(uint(n)-1)]++
			candidates++
		}
	}
	for i, v := range t.array {
		if !v.isNil() {
			count(integer(i + 1))
		}
	}
	for i := range t.nodes {
		if !t.nodes[i].value.isNil() {
			count(t.nodes[i].key)
		}
	}
	count(extra)
	size, inArray, below := 0, 0, 0
	for power := 0; power <= maxArrayBits && 1<<power/2 < candidates; power++ {
		if below += int(perPower[power]); perPower[power] > 0 && below > 1<<power/2 {
			size, inArray = 1<<power, below
		}
	}
	t.resize(m, size, total-inArray)
}

func (t *Table) makeNodes(m *Machine, fields int) {
	t.nodes = nil
	if fields > 0 {
		t.nodes = m.nodes.take(m, 1<<bits.Len(uint(fields-1)))
	}
	t.free = int32(len(t.nodes))
}

func (t *Table) resize(m *Machine, listed, fields int) {
	array, nodes := t.array, t.nodes
	if listed != len(array) {
		t.array = m.values.take(m, listed)
		copy(t.array, array)
	}
	t.makeNodes(m, fields)
	for i := listed; i < len(array); i++ {
		if !array[i].isNil() {
			m.setAt(t, i+1, array[i])
		}
	}
	for i := len(nodes) - 1; i >= 0; i-- {
		if n := &nodes[i]; !n.value.isNil() {
			*t.slot(m, n.key, n.hash) = n.value
		}
	}
}

// length is the # operator: an index that has a value while the next has none.
func (t *Table) length() int {
	low, high := 0, len(t.array)
	if high == 0 || !t.array[high-1].isNil() {
		if len(t.nodes) == 0 {
			return high
		}
		for low, high = high, high+1; !t.At(high).isNil(); low, high = high, high*2 {
			if high > math.MaxInt32/2 {
				for low = 0; !t.At(low + 1).isNil(); {
					low++
				}
				return low
			}
		}
	}
	for high-low > 1 {
		if middle := (low + high) / 2; t.At(middle).isNil() {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// Next returns the first entry from a position on, and the position after it. Positions start at
// 0, and the one returned is 0 when there is no entry.
func (t *Table) Next(position int) (key, value Value, after int) {
	for ; position < len(t.array); position++ {
		if v := t.array[position]; !v.isNil() {
			return integer(position + 1), v, position + 1
		}
	}
	for i := position - len(t.array); i < len(t.nodes); i++ {
		if n := &t.nodes[i]; !n.value.isNil() {
			return n.key, n.value, len(t.array) + i + 1
		}
	}
	return Nil, Nil, 0
}

// All yields the entries in the order of pairs.
func (t *Table) All(yield func(key, value Value) bool) {
	for key, value, at := t.Next(0); at > 0 && yield(key, value); {
		key, value, at = t.Next(at)
	}
}

// positionAfter returns where Next goes on after a key, or -1 if the table never had the key.
func (t *Table) positionAfter(key Value) int {
	if key.isNil() {
		return 0
	}
	if i, ok := t.arrayIndex(key); ok {
		return i + 1
	}
	if i := t.find(key, hashValue(key)); i >= 0 {
		return len(t.array) + i + 1
	}
	return -1
}

// SetField sets t[name], without metamethods.
func (m *Machine) SetField(t *Table, name string, value Value) { m.RawSet(t, String(name), value) }

// RawSet sets t[key], without metamethods.
func (m *Machine) RawSet(t *Table, key, value Value) {
	m.checkWritable(t)
	m.checkKey(nil, key)
	*t.slot(m, key, hashValue(key)) = value
}

func (m *Machine) setAt(t *Table, i int, value Value) {
	if uint(i-1) < uint(len(t.array)) && !t.readOnly {
		t.array[i-1] = value
		return
	}
	m.RawSet(t, integer(i), value)
}

const readOnlyMessage = "Attempt to modify a readonly table"

func (m *Machine) checkWritable(t *Table) {
	if t.readOnly {
		m.failAt(nil, readOnlyMessage)
	}
}

func (m *Machine) checkKey(at *site, key Value) {
	if key.isNil() {
		m.failAt(at, "table index is nil")
	}
	if key.isNumber() && math.IsNaN(key.Float()) {
		m.failAt(at, "table index is NaN")
	}
}
