package vm

import (
	"math"
	"slices"
	"strings"
)

// No Go library can stand under cjson: it passes bytes that are not UTF-8 both ways, escapes the
// slash, writes 14 digits, reads nan, inf and hexadecimal numbers, and words errors its own way.

// jsonOptions are the settings of one copy of cjson. A switch is 0 for off or 1 for on.
type jsonOptions struct {
	sparseConvert, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth               int
	digits, keepBuffer                     int
	encodeInvalid, decodeInvalid           int
	markArrays                             int
}

// switchNull is a third state of encodeInvalid, which writes null for such numbers.
const switchNull = 2

const jsonArrayMark = "__is_cjson_array"

var defaultJSONOptions = jsonOptions{
	sparseRatio: 2, sparseSafe: 10, encodeDepth: maxJSONDepth, decodeDepth: maxJSONDepth,
	digits: numberDigits, keepBuffer: 1, decodeInvalid: 1,
}

func (m *Machine) openJSON() { m.DefineLibrary("cjson", jsonLibrary(&m.json)) }

func jsonLibrary(o *jsonOptions) Library {
	return Library{
		"_NAME":    String("cjson"),
		"_VERSION": String("2.1.0"),
		"null":     jsonNull,
		"encode": Func(func(m *Machine, args []Value) Value {
			m.checkOneArgument(args)
			e := jsonEncoder{builder{m: m}, o}
			e.encode(args[0], 0)
			return e.value()
		}),
		"decode": Func(func(m *Machine, args []Value) Value {
			m.checkOneArgument(args)
			return decodeJSON(m, o, m.stringArg(args, 0))
		}),
		"new": Func(func(m *Machine, _ []Value) Value {
			const libraryBytes = 4 << 10
			m.Charge(libraryBytes)
			options := defaultJSONOptions
			return m.libraryTable(jsonLibrary(&options)).Value()
		}),
		"encode_sparse_array": jsonSetter(jsonSwitch(&o.sparseConvert),
			jsonNumber(&o.sparseRatio, 0, math.MaxInt32), jsonNumber(&o.sparseSafe, 0, math.MaxInt32)),
		"encode_max_depth":           jsonSetter(jsonNumber(&o.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":           jsonSetter(jsonNumber(&o.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision":    jsonSetter(jsonNumber(&o.digits, 1, numberDigits)),
		"encode_keep_buffer":         jsonSetter(jsonSwitch(&o.keepBuffer)),
		"encode_invalid_numbers":     jsonSetter(jsonSwitch(&o.encodeInvalid, "null")),
		"decode_invalid_numbers":     jsonSetter(jsonSwitch(&o.decodeInvalid)),
		"decode_array_with_array_mt": jsonSetter(jsonSwitch(&o.markArrays)),
	}
}

func (m *Machine) checkOneArgument(args []Value) {
	if len(args) != 1 {
		m.failArgument(0, "expected 1 argument")
	}
}

// jsonOption sets an option from an argument, unless that is nil, and returns its value.
type jsonOption func(m *Machine, args []Value, i int) Value

func jsonSetter(options ...jsonOption) Value {
	return pushing(func(m *Machine, args []Value) {
		if len(args) > len(options) {
			m.failArgument(len(options), "found too many arguments")
		}
		for i, option := range options {
			m.push(option(m, args, i))
		}
	})
}

func jsonNumber(setting *int, least, most int) jsonOption {
	return func(m *Machine, args []Value, i int) Value {
		n := m.intArgOr(args, i, *setting)
		if n < least || n > most {
			m.failArgument(0, "expected integer between "+integer(least).String()+" and "+integer(most).String())
		}
		*setting = n
		return integer(n)
	}
}

func jsonSwitch(setting *int, others ...string) jsonOption {
	names := append([]string{"off", "on"}, others...)
	return func(m *Machine, args []Value, i int) Value {
		name := names[*setting]
		if v := optional(args, i); v.Kind() == KindBool {
			name = names[v.bits-False.bits]
		} else {
			name = m.stringArgOr(args, i, name)
		}
		state := slices.Index(names, name)
		if state < 0 {
			m.failArgument(i, "invalid option '"+name+"'")
		}
		if *setting = state; state == switchNull {
			return String(name)
		}
		return Bool(state == 1)
	}
}

type jsonEncoder struct {
	builder
	*jsonOptions
}

func (e *jsonEncoder) fail(v Value, reason string) {
	e.m.failf("Cannot serialise %s: %s", v.Kind(), reason)
}

func (e *jsonEncoder) encode(v Value, depth int) {
	e.m.Poll()
	switch v.Kind() {
	case KindNil, KindUserdata:
		e.add("null")
	case KindBool:
		e.add(v.String())
	case KindNumber:
		e.number(v)
	case KindString:
		e.quote(v.Str())
	case KindTable:
		if depth++; depth > min(e.encodeDepth, maxJSONDepth) {
			e.m.failf("Cannot serialise, excessive nesting (%d)", depth)
		}
		if length, isArray := e.arrayLength(v); isArray {
			e.array(v.Table(), length, depth)
		} else {
			e.object(v.Table(), depth)
		}
	default:
		e.fail(v, "type not supported")
	}
}

func (e *jsonEncoder) number(v Value) {
	switch n := v.Float(); {
	case !isFinite(n) && e.encodeInvalid == 0:
		e.fail(v, "must not be NaN or Inf")
	case !isFinite(n) && e.encodeInvalid == switchNull:
		e.add("null")
	case math.IsNaN(n):
		e.add("nan")
	default:
		e.reserve(maxNumberBytes)
		e.buf = appendNumber(e.buf, n, e.digits)
	}
}

// The bytes that have a short escape, and the letter for each.
const (
	jsonEscaped = "\"\\/\b\f\n\r\t"
	jsonLetters = `"\/bfnrt`
)

func (e *jsonEncoder) quote(s string) {
	const hex = "0123456789abcdef"
	e.reserve(len(s) + 2)
	e.addByte('"')
	for _, c := range String(s).Bytes() {
		if c >= ' ' && c != '"' && c != '\\' && c != '/' && c != 0x7f {
			e.addByte(c)
		} else if i := strings.IndexByte(jsonEscaped, c); i >= 0 {
			e.addByte('\\')
			e.addByte(jsonLetters[i])
		} else {
			e.add(`\u00`)
			e.addByte(hex[c>>4])
			e.addByte(hex[c&15])
		}
	}
	e.addByte('"')
}

func (e *jsonEncoder) arrayLength(v Value) (length int, isArray bool) {
	if e.m.metamethod(v, jsonArrayMark).Truthy() {
		return v.Table().length(), true
	}
	count, largest := listShape(v.Table())
	if e.sparseRatio > 0 && largest > float64(count*e.sparseRatio) && largest > float64(e.sparseSafe) {
		if e.sparseConvert == 0 {
			e.fail(v, "excessively sparse array")
		}
		return 0, false
	}
	return int(min(largest, math.MaxInt32)), largest > 0
}

func (e *jsonEncoder) array(t *Table, length, depth int) {
	e.addByte('[')
	for i := range length {
		if i > 0 {
			e.addByte(',')
		}
		e.encode(t.At(i+1), depth)
	}
	e.addByte(']')
}

func (e *jsonEncoder) object(t *Table, depth int) {
	e.addByte('{')
	separator := ""
	for key, value := range t.All {
		e.add(separator)
		switch separator = ","; key.Kind() {
		case KindString:
			e.quote(key.Str())
		case KindNumber:
			e.addByte('"')
			e.number(key)
			e.addByte('"')
		default:
			e.fail(key, "table key must be a number or string")
		}
		e.addByte(':')
		e.encode(value, depth)
	}
	e.addByte('}')
}
