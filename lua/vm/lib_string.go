package vm

import (
	"math"
	"slices"
	"strings"
)

func (m *Machine) openString() {
	gmatch := Func(stringGmatch)
	m.DefineLibrary("string", Library{
		"byte":    pushing(stringByte),
		"char":    Func(stringChar),
		"dump":    Proc(func(m *Machine, _ []Value) { m.failf("unable to dump given function") }),
		"find":    pushing(stringFind),
		"format":  Func(stringFormat),
		"gfind":   gmatch,
		"gmatch":  gmatch,
		"gsub":    pushing(stringGsub),
		"len":     Func(func(m *Machine, args []Value) Value { return integer(len(m.stringArg(args, 0))) }),
		"lower":   mapBytes(toLower),
		"match":   pushing(stringMatch),
		"rep":     Func(stringRep),
		"reverse": Func(stringReverse),
		"sub":     Func(stringSub),
		"upper":   mapBytes(toUpper),
	})
	m.stringMeta = m.readOnlyTable(Library{"__index": m.globals.Field("string")})
}

// fromStart turns a position that may count from the end into one from 1, or 0 if it is before the start.
func fromStart(position int, s string) int {
	if position < 0 {
		return max(position+len(s)+1, 0)
	}
	return position
}

func substring(s string, first, last int) string {
	first, last = max(fromStart(first, s), 1), min(fromStart(last, s), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func stringSub(m *Machine, args []Value) Value {
	return String(substring(m.stringArg(args, 0), m.longArg(args, 1), m.longArgOr(args, 2, -1)))
}

func stringByte(m *Machine, args []Value) {
	s, first := m.stringArg(args, 0), m.longArgOr(args, 1, 1)
	s = substring(s, first, m.longArgOr(args, 2, first))
	if len(s)+len(args) > maxResults {
		m.failf("stack overflow (string slice too long)")
	}
	for i := range len(s) {
		m.push(integer(int(s[i])))
	}
}

func stringChar(m *Machine, args []Value) Value {
	text := m.text.take(m, len(args))
	for i := range args {
		code := m.intArg(args, i)
		if code < 0 || code > math.MaxUint8 {
			m.failArgument(i, "invalid value")
		}
		text[i] = byte(code)
	}
	return Borrow(text)
}

func (m *Machine) copyOfStringArg(args []Value) []byte {
	return m.NewString(String(m.stringArg(args, 0)).Bytes()).Bytes()
}

func mapBytes(f func(byte) byte) Value {
	return Func(func(m *Machine, args []Value) Value {
		text := m.copyOfStringArg(args)
		for i, c := range text {
			text[i] = f(c)
		}
		return Borrow(text)
	})
}

func stringReverse(m *Machine, args []Value) Value {
	text := m.copyOfStringArg(args)
	slices.Reverse(text)
	return Borrow(text)
}

func stringRep(m *Machine, args []Value) Value {
	s, count := m.stringArg(args, 0), m.intArg(args, 1)
	text := m.text.take(m, len(s)*max(count, 0))
	for filled := copy(text, s); filled < len(text); {
		filled += copy(text[filled:], text[:filled])
	}
	return Borrow(text)
}

// searchArgs reads the subject, pattern and starting index of find and match.
func (m *Machine) searchArgs(args []Value) (subject, pattern string, start int) {
	subject, pattern = m.stringArg(args, 0), m.stringArg(args, 1)
	return subject, pattern, min(max(fromStart(m.longArgOr(args, 2, 1), subject)-1, 0), len(subject))
}

func stringFind(m *Machine, args []Value) {
	subject, pattern, start := m.searchArgs(args)
	if optional(args, 3).Truthy() || !strings.ContainsAny(beforeZero(pattern), "^$*+?.([%-") {
		if i := m.indexOf(subject, pattern, start); i >= 0 {
			m.pushAll(integer(i+1), integer(i+len(pattern)))
		} else {
			m.push(Nil)
		}
		return
	}
	p := newMatcher(m, subject, pattern)
	if start, end := p.search(start); end >= 0 {
		m.pushAll(integer(start+1), integer(end))
		p.pushCaptures(start, end, p.level)
	} else {
		m.push(Nil)
	}
}

// indexOf is strings.Index with polls, since that is quadratic at worst.
func (m *Machine) indexOf(subject, text string, start int) int {
	const stride = 4 << 10
	for ; start+len(text) <= len(subject); start += stride {
		m.Poll()
		if i := strings.Index(subject[start:min(start+stride+len(text), len(subject))], text); i >= 0 {
			return start + i
		}
	}
	return -1
}

func stringMatch(m *Machine, args []Value) {
	subject, pattern, start := m.searchArgs(args)
	p := newMatcher(m, subject, pattern)
	if start, end := p.search(start); end >= 0 {
		p.pushCaptures(start, end, max(p.level, 1))
	} else {
		m.push(Nil)
	}
}

func stringGmatch(m *Machine, args []Value) Value {
	const iteratorBytes = 192
	m.Charge(iteratorBytes)
	subject, pattern, next := m.stringArg(args, 0), beforeZero(m.stringArg(args, 1)), 0
	return pushing(func(m *Machine, _ []Value) {
		p := matcher{m: m, subject: subject, pattern: pattern} // here ^ is no anchor
		if start, end := p.search(next); end >= 0 {
			next = max(end, start+1)
			p.pushCaptures(start, end, max(p.level, 1))
		}
	})
}

func stringGsub(m *Machine, args []Value) {
	subject, pattern, replacement := m.stringArg(args, 0), m.stringArg(args, 1), optional(args, 2)
	limit := m.intArgOr(args, 3, len(subject)+1)
	if !replacement.IsText() && !replacement.is(KindTable) && !replacement.is(KindFunction) {
		m.failArgument(2, "string/function/table expected")
	}
	p, b := newMatcher(m, subject, pattern), builder{m: m}
	count, copied := 0, 0
	for next := 0; count < limit && (count == 0 || !p.anchored); count++ {
		start, end := p.search(next)
		if end < 0 {
			break
		}
		b.add(subject[copied:start])
		p.replace(&b, start, end, replacement)
		copied, next = end, max(end, start+1)
	}
	b.add(subject[copied:])
	m.pushAll(b.value(), integer(count))
}

func (p *matcher) replace(b *builder, start, end int, replacement Value) {
	m := p.m
	var result Value
	switch replacement.Kind() {
	case KindTable:
		result = m.index(nil, replacement, p.capture(0, start, end))
	case KindFunction:
		base := m.top
		p.pushCaptures(start, end, max(p.level, 1))
		result = m.callOne(nil, replacement, m.stack[base:m.top]...)
		m.top = base
	default:
		p.expand(b, start, end, m.toText(replacement))
		return
	}
	switch {
	case !result.Truthy():
		b.add(p.subject[start:end])
	case result.IsText():
		b.addText(result)
	default:
		m.failf("invalid replacement value (a %s)", result.Kind())
	}
}

func (p *matcher) expand(b *builder, start, end int, template string) {
	for i := 0; i < len(template); i++ {
		if template[i] != '%' {
			b.addByte(template[i])
			continue
		}
		i++
		switch c := byteAt(template, i); {
		case c == '0':
			b.add(p.subject[start:end])
		case isDigit(c):
			b.addText(p.capture(int(c-'1'), start, end))
		default:
			b.addByte(c)
		}
	}
}
