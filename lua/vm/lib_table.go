package vm

func (m *Machine) openTable() {
	m.DefineLibrary("table", Library{
		"concat":   Func(tableConcat),
		"foreach":  pushing(tableForEach),
		"foreachi": pushing(tableForEachItem),
		"getn":     Func(func(m *Machine, args []Value) Value { return integer(m.tableArg(args, 0).length()) }),
		"insert":   Proc(tableInsert),
		"maxn":     Func(tableMaxN),
		"remove":   pushing(tableRemove),
		"sort":     Proc(tableSort),
		"setn": Proc(func(m *Machine, args []Value) {
			m.tableArg(args, 0)
			m.failf("'setn' is obsolete")
		}),
	})
}

func tableConcat(m *Machine, args []Value) Value {
	separator, t := m.stringArgOr(args, 1, ""), m.tableArg(args, 0)
	first, last := m.intArgOr(args, 2, 1), m.intArgOr(args, 3, t.length())
	b := builder{m: m}
	for i := first; i <= last; i++ {
		m.Poll()
		item := t.At(i)
		if !item.IsText() {
			m.failf("invalid value (%s) at index %d in table for 'concat'", item.Kind(), i)
		}
		if b.addText(item); i < last {
			b.add(separator)
		}
	}
	return b.value()
}

func tableForEach(m *Machine, args []Value) {
	t, visit := m.tableArg(args, 0), m.kindArg(args, 1, KindFunction)
	for key, value := range t.All {
		if result := m.callOne(nil, visit, key, value); !result.isNil() {
			m.push(result)
			return
		}
	}
}

func tableForEachItem(m *Machine, args []Value) {
	t, visit := m.tableArg(args, 0), m.kindArg(args, 1, KindFunction)
	for i := range t.length() {
		if result := m.callOne(nil, visit, integer(i+1), t.At(i+1)); !result.isNil() {
			m.push(result)
			return
		}
	}
}

func tableInsert(m *Machine, args []Value) {
	t := m.tableArg(args, 0)
	position := t.length() + 1
	switch len(args) {
	case 2:
	case 3:
		end := position
		position = m.intArg(args, 1)
		for i := end; i > position; i-- {
			m.Poll()
			m.setAt(t, i, t.At(i-1))
		}
	default:
		m.failf("wrong number of arguments to 'insert'")
	}
	m.setAt(t, position, args[len(args)-1])
}

func tableRemove(m *Machine, args []Value) {
	t := m.tableArg(args, 0)
	last := t.length()
	position := m.intArgOr(args, 1, last)
	if position < 1 || position > last {
		return
	}
	m.push(t.At(position))
	for i := position; i < last; i++ {
		m.Poll()
		m.setAt(t, i, t.At(i+1))
	}
	m.setAt(t, last, Nil)
}

func tableMaxN(m *Machine, args []Value) Value {
	largest := 0.0
	for key := range m.tableArg(args, 0).All {
		if key.isNumber() {
			largest = max(largest, key.Float())
		}
	}
	return Number(largest)
}

func tableSort(m *Machine, args []Value) {
	s := sorter{m: m, t: m.tableArg(args, 0)}
	if !optional(args, 1).isNil() {
		s.order = m.kindArg(args, 1, KindFunction)
	}
	s.sort(1, s.t.length())
}

// sorter is a quicksort with Lua's choice of pivots, so that equal items end up in the same order.
type sorter struct {
	m     *Machine
	t     *Table
	order Value
}

func (s *sorter) before(a, b Value) bool {
	if s.order.isNil() {
		return s.m.less(nil, a, b)
	}
	return s.m.callOne(nil, s.order, a, b).Truthy()
}

func (s *sorter) swap(i, j int) {
	a, b := s.t.At(i), s.t.At(j)
	s.m.setAt(s.t, i, b)
	s.m.setAt(s.t, j, a)
}

// arrange puts two items in order, and reports whether they moved.
func (s *sorter) arrange(i, j int) bool {
	moved := s.before(s.t.At(j), s.t.At(i))
	if moved {
		s.swap(i, j)
	}
	return moved
}

func (s *sorter) sort(low, high int) {
	for low < high {
		if s.arrange(low, high); high-low == 1 {
			return
		}
		middle := (low + high) / 2
		if !s.arrange(low, middle) {
			s.arrange(middle, high)
		}
		if high-low == 2 {
			return
		}
		// Recursing into the smaller side alone keeps the depth logarithmic.
		if pivot := s.partition(low, middle, high); pivot-low < high-pivot {
			s.sort(low, pivot-1)
			low = pivot + 1
		} else {
			s.sort(pivot+1, high)
			high = pivot - 1
		}
	}
}

func (s *sorter) partition(low, middle, high int) int {
	pivot := s.t.At(middle)
	s.swap(middle, high-1)
	for i, j := low, high-1; ; s.swap(i, j) {
		for i++; s.before(s.t.At(i), pivot); i++ {
			s.checkOrder(i <= high)
		}
		for j--; s.before(pivot, s.t.At(j)); j-- {
			s.checkOrder(j >= low)
		}
		if j < i {
			s.swap(high-1, i)
			return i
		}
	}
}

func (s *sorter) checkOrder(inRange bool) {
	if !inRange {
		s.m.failf("invalid order function for sorting")
	}
}
