package vm

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// The iterators are set in init because their code refers back to them through the compiler.
var ipairsIterator, pairsIterator Value

func init() {
	pairsIterator = pushing(baseNext)
	ipairsIterator = pushing(func(m *Machine, args []Value) {
		i := m.intArg(args, 1)
		m.pushNextItem(m.tableArg(args, 0), i)
	})
}

func (m *Machine) openBase() {
	start := time.Now()
	m.globals = m.libraryTable(Library{
		"_VERSION":       String("Lua 5.1"),
		"assert":         pushing(baseAssert),
		"collectgarbage": Func(baseCollectGarbage),
		"error":          Proc(baseError),
		"gcinfo":         Func(func(m *Machine, _ []Value) Value { return integer(m.allocated >> 10) }),
		"getmetatable":   Func(baseGetMetatable),
		"ipairs":         pushing(func(m *Machine, args []Value) { m.pushAll(ipairsIterator, m.tableArg(args, 0).Value(), integer(0)) }),
		"load":           pushing(baseLoad),
		"loadstring":     pushing(baseLoadString),
		"next":           pushing(baseNext),
		"pairs":          pushing(func(m *Machine, args []Value) { m.pushAll(pairsIterator, m.tableArg(args, 0).Value(), Nil) }),
		"pcall":          pushing(basePcall),
		"rawequal":       Func(func(m *Machine, args []Value) Value { return Bool(rawEqual(m.anyArg(args, 0), m.anyArg(args, 1))) }),
		"rawget":         Func(func(m *Machine, args []Value) Value { return m.tableArg(args, 0).get(m.anyArg(args, 1)) }),
		"rawset":         Func(baseRawSet),
		"select":         pushing(baseSelect),
		"setmetatable":   Func(baseSetMetatable),
		"tonumber":       Func(baseToNumber),
		"tostring":       Func(baseToString),
		"type":           Func(func(m *Machine, args []Value) Value { return String(m.anyArg(args, 0).Kind().String()) }),
		"unpack":         pushing(baseUnpack),
		"xpcall":         pushing(baseXpcall),
	})
	m.SetField(m.globals, "_G", m.globals.Value())
	m.globals.meta = m.readOnlyTable(Library{"__index": Proc(missingGlobal)})
	m.DefineLibrary("os", Library{
		"clock": Func(func(*Machine, []Value) Value { return Number(time.Since(start).Seconds()) }),
	})
}

func missingGlobal(m *Machine, args []Value) {
	name := optional(args, 1)
	if !name.IsText() {
		m.failf("Second argument to luaProtectedTableError must be a string or number")
	}
	m.failf("Script attempted to access nonexistent global variable '%s'", beforeZero(m.toText(name)))
}

func baseAssert(m *Machine, args []Value) {
	if !m.anyArg(args, 0).Truthy() {
		m.failf("%s", beforeZero(m.stringArgOr(args, 1, "assertion failed!")))
	}
	m.pushAll(args...)
}

// baseCollectGarbage collects nothing, since Go does that.
func baseCollectGarbage(m *Machine, args []Value) Value {
	switch option := m.stringArgOr(args, 0, "collect"); option {
	case "count":
		return Number(float64(m.allocated) / 1024)
	case "step":
		return True
	case "setpause", "setstepmul":
		return integer(200)
	case "collect", "stop", "restart":
	default:
		m.failArgument(0, "invalid option '"+option+"'")
	}
	return integer(0)
}

func baseError(m *Machine, args []Value) {
	value, level := optional(args, 0), m.intArgOr(args, 1, 1)
	if value.IsText() && level > 0 {
		var at *site
		if level == 1 {
			at = m.site
		} else if level-1 <= len(m.callers) {
			at = m.callers[len(m.callers)-(level-1)]
		}
		value = m.join([]Value{String(at.prefix()), value})
	}
	m.Throw(value)
}

func baseGetMetatable(m *Machine, args []Value) Value {
	meta := m.metatable(m.anyArg(args, 0))
	if meta == nil {
		return Nil
	}
	if shown := meta.Field("__metatable"); !shown.isNil() {
		return shown
	}
	return meta.Value()
}

func baseSetMetatable(m *Machine, args []Value) Value {
	t := m.tableArg(args, 0)
	if len(args) < 2 || !args[1].isNil() && !args[1].is(KindTable) {
		m.failArgument(1, "nil or table expected")
	}
	if !m.metamethod(args[0], "__metatable").isNil() {
		m.failf("cannot change a protected metatable")
	}
	m.checkWritable(t)
	t.meta = args[1].Table()
	return args[0]
}

func baseRawSet(m *Machine, args []Value) Value {
	m.RawSet(m.tableArg(args, 0), m.anyArg(args, 1), m.anyArg(args, 2))
	return args[0]
}

func baseNext(m *Machine, args []Value) {
	t := m.tableArg(args, 0)
	position := t.positionAfter(optional(args, 1))
	if position < 0 {
		m.failAt(nil, "invalid key to 'next'")
	}
	key, value, after := t.Next(position)
	if m.push(key); after > 0 {
		m.push(value)
	}
}

func (m *Machine) pushNextItem(t *Table, previous int) {
	if v := t.At(previous + 1); !v.isNil() {
		m.push(integer(previous + 1))
		m.push(v)
	}
}

func baseLoadString(m *Machine, args []Value) {
	source := m.stringArg(args, 0)
	m.pushLoaded(m.stringArgOr(args, 1, source), source)
}

func baseLoad(m *Machine, args []Value) {
	name, reader, source := m.stringArgOr(args, 1, "=(load)"), m.kindArg(args, 0, KindFunction), builder{m: m}
	failure := m.protect(m.top, func() {
		for piece := m.callOne(nil, reader); !piece.isNil() && !rawEqual(piece, String("")); piece = m.callOne(nil, reader) {
			if !piece.IsText() {
				m.failf("reader function must return a string")
			}
			source.addText(piece)
		}
	})
	if failure != nil {
		m.pushAll(Nil, failure.value)
		return
	}
	m.pushLoaded(name, source.value().Str())
}

func (m *Machine) pushLoaded(name, source string) {
	m.Charge((min(len(source), MaxSourceBytes) + 64) * bytesPerSourceByte)
	program, err := m.Compile(beforeZero(name), source)
	if err != nil {
		m.pushAll(Nil, String(err.Error()))
		return
	}
	m.push(program.main.value())
}

// pushProtected pushes true and the results of a call, or returns its error.
func (m *Machine) pushProtected(callee Value, args []Value) *thrown {
	return m.protect(m.top, func() {
		m.push(True)
		m.callFrom(nil, callee, args...)
	})
}

func basePcall(m *Machine, args []Value) {
	if failure := m.pushProtected(m.anyArg(args, 0), args[1:]); failure != nil {
		if m.caught != nil {
			failure.value = m.caught(failure.value)
		}
		m.pushAll(False, failure.value)
	}
}

func baseXpcall(m *Machine, args []Value) {
	handler := m.anyArg(args, 1)
	failure := m.pushProtected(args[0], nil)
	if failure == nil {
		return
	}
	handled := String("error in error handling")
	// An error in the handler goes to the handler too.
	for tries := 0; failure != nil && handler.is(KindFunction) && tries < maxNativeCalls; tries++ {
		value := failure.value
		failure = m.protect(m.top, func() { handled = m.callOne(nil, handler, value) })
	}
	m.pushAll(False, handled)
}

func baseSelect(m *Machine, args []Value) {
	if first := optional(args, 0); first.is(KindString) && strings.HasPrefix(first.Str(), "#") {
		m.push(integer(len(args) - 1))
		return
	}
	i := m.intArg(args, 0)
	if i < 0 {
		i += len(args)
	}
	if i < 1 {
		m.failArgument(0, "index out of range")
	}
	m.pushAll(args[min(i, len(args)):]...)
}

func baseUnpack(m *Machine, args []Value) {
	t := m.tableArg(args, 0)
	first, last := m.intArgOr(args, 1, 1), m.intArgOr(args, 2, t.length())
	if last-first+1+len(args) > maxResults {
		m.failf("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		m.push(t.At(i))
	}
}

func baseToNumber(m *Machine, args []Value) Value {
	base := m.intArgOr(args, 1, 10)
	if base == 10 {
		if n, ok := m.anyArg(args, 0).ToNumber(); ok {
			return Number(n)
		}
		return Nil
	}
	text := trimSpace(beforeZero(m.stringArg(args, 0)))
	if base < 2 || base > 36 {
		m.failArgument(1, "base out of range")
	}
	// The rest is C's strtoul, which wraps a negative number and caps a large one.
	digits, negative := strings.CutPrefix(text, "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	if base == 16 && hasPrefixFold(digits, "0x") {
		digits = digits[2:]
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil && n != math.MaxUint64 {
		return Nil
	}
	if negative && err == nil {
		n = -n
	}
	return Number(float64(n))
}

func baseToString(m *Machine, args []Value) Value {
	v := m.anyArg(args, 0)
	if v.IsText() {
		return String(m.toText(v))
	}
	if handler := m.metamethod(v, "__tostring"); !handler.isNil() {
		return m.callOne(nil, handler, v)
	}
	return m.NewString([]byte(v.String()))
}
