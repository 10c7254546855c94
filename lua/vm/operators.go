package vm

import "fmt"

// This file has each operator in full, with coercions and metamethods. Compiled code handles the
// common operands itself.

func (m *Machine) metatable(v Value) *Table {
	switch {
	case v.is(KindTable):
		return v.Table().meta
	case v.is(KindString):
		return m.stringMeta
	}
	return nil
}

func (m *Machine) metamethod(v Value, event string) Value {
	if meta := m.metatable(v); meta != nil {
		return meta.Field(event)
	}
	return Nil
}

func (m *Machine) eitherMetamethod(a, b Value, event string) Value {
	if handler := m.metamethod(a, event); !handler.isNil() {
		return handler
	}
	return m.metamethod(b, event)
}

// sharedMetamethod returns the handler that both operands have, or nil.
func (m *Machine) sharedMetamethod(a, b Value, event string) Value {
	if handler := m.metamethod(a, event); rawEqual(handler, m.metamethod(b, event)) {
		return handler
	}
	return Nil
}

func (m *Machine) index(at *site, object, key Value) Value {
	for hops := range maxMetaChain {
		m.Poll()
		if object.is(KindTable) {
			if v := object.Table().get(key); !v.isNil() {
				return v
			}
		}
		handler := m.metamethod(object, "__index")
		switch {
		case handler.is(KindFunction):
			return m.callOne(at, handler, object, key)
		case !handler.isNil():
			object = handler
		case object.is(KindTable):
			return Nil
		default:
			m.failIndex(at, hops, object)
		}
	}
	m.failAt(at, "loop in gettable")
	return Nil
}

func (m *Machine) failIndex(at *site, hops int, object Value) {
	if hops > 0 {
		at = at.unnamed()
	}
	m.failOperand(at, 0, "index", object)
}

func (m *Machine) setIndex(at *site, object, key, value Value) {
	m.site = at
	for hops := range maxMetaChain {
		m.Poll()
		handler := m.metamethod(object, "__newindex")
		if object.is(KindTable) {
			t := object.Table()
			if t.readOnly {
				m.failAt(at, readOnlyMessage)
			}
			m.checkKey(at, key)
			if slot := t.slot(m, key, hashValue(key)); handler.isNil() || !slot.isNil() {
				*slot = value
				return
			}
		}
		if handler.isNil() {
			m.failIndex(at, hops, object)
		}
		if handler.is(KindFunction) {
			m.callOne(at, handler, object, key, value)
			return
		}
		object = handler
	}
	m.failAt(at, "loop in settable")
}

type arithmetic struct {
	event string
	apply func(a, b float64) float64
}

var (
	arithmetics = map[string]*arithmetic{
		"+": {"__add", func(a, b float64) float64 { return a + b }},
		"-": {"__sub", func(a, b float64) float64 { return a - b }},
		"*": {"__mul", func(a, b float64) float64 { return a * b }},
		"/": {"__div", func(a, b float64) float64 { return a / b }},
		"%": {"__mod", modulo},
		"^": {"__pow", power},
	}
	negation = &arithmetic{"__unm", func(a, _ float64) float64 { return -a }}
)

// calculation is an arithmetic operator at its place in the source.
type calculation struct {
	*arithmetic
	at *site
}

func (c *calculation) run(m *Machine, a, b Value) Value {
	m.Poll()
	x, firstIsNumber := a.ToNumber()
	if y, ok := b.ToNumber(); ok && firstIsNumber {
		return Number(c.apply(x, y))
	}
	handler := m.eitherMetamethod(a, b, c.event)
	if handler.isNil() {
		if firstIsNumber {
			m.failOperand(c.at, 1, "perform arithmetic on", b)
		}
		m.failOperand(c.at, 0, "perform arithmetic on", a)
	}
	return m.callOne(c.at, handler, a, b)
}

func (m *Machine) equal(at *site, a, b Value) bool {
	m.Poll()
	if rawEqual(a, b) {
		return true
	}
	if !a.is(KindTable) || !b.is(KindTable) {
		return false
	}
	handler := m.sharedMetamethod(a, b, "__eq")
	return !handler.isNil() && m.callOne(at, handler, a, b).Truthy()
}

func (m *Machine) less(at *site, a, b Value) bool {
	m.Poll()
	switch {
	case a.isNumber() && b.isNumber():
		return a.Float() < b.Float()
	case a.is(KindString) && b.is(KindString):
		return a.Str() < b.Str()
	}
	handler := m.sharedMetamethod(a, b, "__lt")
	if handler.isNil() {
		m.failComparison(at, a, b)
	}
	return m.callOne(at, handler, a, b).Truthy()
}

// lessOrEqual is for operands that are not both numbers.
func (m *Machine) lessOrEqual(at *site, a, b Value) bool {
	m.Poll()
	if a.is(KindString) && b.is(KindString) {
		return a.Str() <= b.Str()
	}
	if handler := m.sharedMetamethod(a, b, "__le"); !handler.isNil() {
		return m.callOne(at, handler, a, b).Truthy()
	}
	if m.sharedMetamethod(a, b, "__lt").isNil() {
		m.failComparison(at, a, b)
	}
	return !m.less(at, b, a)
}

func (m *Machine) failComparison(at *site, a, b Value) {
	// Lua 5.1 tells the types apart by their third letters, and so takes strings and threads for one.
	if a.Kind().String()[2] == b.Kind().String()[2] {
		m.failAt(at, fmt.Sprintf("attempt to compare two %s values", a.Kind()))
	}
	m.failAt(at, fmt.Sprintf("attempt to compare %s with %s", a.Kind(), b.Kind()))
}

// concat joins and pops the values from base up, from the right. pairs[i] is the site of the
// operator after the i-th.
func (m *Machine) concat(pairs []*site, base int) Value {
	for m.top-base > 1 {
		first := m.top
		for first > base && m.stack[first-1].IsText() {
			first--
		}
		var joined Value
		if m.top-first >= 2 {
			joined = m.join(m.stack[first:m.top])
		} else {
			first = m.top - 2
			joined = m.concatByMetamethod(pairs[first-base], m.stack[first], m.stack[first+1])
		}
		m.stack[first], m.top = joined, first+1
	}
	m.top = base
	return m.stack[base]
}

func (m *Machine) join(parts []Value) Value {
	size := 0
	for _, part := range parts {
		if part.isNumber() {
			size += maxNumberBytes
		} else {
			size += len(part.Str())
		}
	}
	b := builder{m, m.text.take(m, size)[:0]}
	for _, part := range parts {
		b.addText(part)
	}
	return b.value()
}

func (m *Machine) concatByMetamethod(at *site, a, b Value) Value {
	handler := m.eitherMetamethod(a, b, "__concat")
	if handler.isNil() {
		if a.IsText() {
			m.failOperand(at, 1, "concatenate", b)
		}
		m.failOperand(at, 0, "concatenate", a)
	}
	return m.callOne(at, handler, a, b)
}
