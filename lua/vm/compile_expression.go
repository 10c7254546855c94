package vm

import (
	"fmt"
	"math/bits"

	"github.com/yuin/gopher-lua/ast"
)

// operand is a compiled expression, and what is known of it before it runs.
type operand struct {
	eval   expression
	test   condition // if it is quicker than eval for a truth value
	spread pusher    // if it may have other than one value
	tail   statement // for a call: how to return its results
	origin origin

	isLocal    bool
	slot       int
	isConstant bool
	constant   Value
}

func constant(v Value) operand {
	return operand{eval: func(*Machine) Value { return v }, isConstant: true, constant: v}
}

func (o operand) isNumber() bool { return o.isConstant && o.constant.isNumber() }

func (o operand) condition() condition {
	if o.test != nil {
		return o.test
	}
	if slot := o.slot; o.isLocal {
		return func(m *Machine) bool { return m.stack[m.base+slot].Truthy() }
	}
	eval := o.eval
	return func(m *Machine) bool { return eval(m).Truthy() }
}

func (c *compiler) expression(node ast.Expr) operand {
	c.descend(node)
	defer c.ascend()
	switch e := node.(type) {
	case *ast.NilExpr:
		return constant(Nil)
	case *ast.TrueExpr:
		return constant(True)
	case *ast.FalseExpr:
		return constant(False)
	case *ast.NumberExpr:
		n, _ := parseNumber(e.Value) // the normalizer wrote it
		return constant(Number(n))
	case *ast.StringExpr:
		return constant(String(c.spelling(e.Value)))
	case *ast.Comma3Expr:
		return c.varargs(e)
	case *ast.IdentExpr:
		return c.variable(e.Value)
	case *ast.AttrGetExpr:
		object := c.expression(e.Object)
		return c.index(object, c.expression(e.Key))
	case *ast.TableExpr:
		return operand{eval: c.table(e.Fields)}
	case *ast.FunctionExpr:
		return operand{eval: c.closure(e, false)}
	case *ast.FuncCallExpr:
		call := c.call(e)
		if e.AdjustRet {
			return operand{eval: call.eval}
		}
		return call
	case *ast.LogicalOpExpr:
		return c.logical(e)
	case *ast.RelationalOpExpr:
		return fromCondition(c.comparison(e))
	case *ast.StringConcatOpExpr:
		return operand{eval: c.concatenation(e)}
	case *ast.ArithmeticOpExpr:
		return c.arithmetic(e)
	case *ast.UnaryMinusOpExpr:
		return c.negation(c.expression(e.Expr))
	case *ast.UnaryNotOpExpr:
		return logicalNot(c.expression(e.Expr))
	case *ast.UnaryLenOpExpr:
		return operand{eval: c.length(c.expression(e.Expr))}
	}
	panic(fmt.Sprintf("unknown expression %T", node))
}

func (c *compiler) expressions(nodes []ast.Expr) []operand {
	operands := make([]operand, len(nodes))
	for i, node := range nodes {
		operands[i] = c.expression(node)
	}
	return operands
}

// split returns the operands that have one value each, and the last one apart if it spreads.
func split(operands []operand) (single []expression, spread pusher) {
	if n := len(operands); n > 0 && operands[n-1].spread != nil {
		operands, spread = operands[:n-1], operands[n-1].spread
	}
	for _, o := range operands {
		single = append(single, o.eval)
	}
	return single, spread
}

func pushEach(operands []operand) pusher {
	single, spread := split(operands)
	return func(m *Machine) {
		for _, eval := range single {
			m.push(eval(m))
		}
		if spread != nil {
			spread(m)
		}
	}
}

func (c *compiler) varargs(e *ast.Comma3Expr) operand {
	if !c.variadic {
		c.fail("cannot use '...' outside a vararg function near '...'")
	}
	c.proto.usesVarargs = true
	o := operand{eval: func(m *Machine) Value { return optional(m.varargs, 0) }}
	if !e.AdjustRet {
		o.spread = func(m *Machine) {
			m.Poll()
			m.pushAll(m.varargs...)
		}
	}
	return o
}

func (c *compiler) variable(name string) operand {
	if slot := c.findLocal(name); slot >= 0 {
		return operand{
			eval:    func(m *Machine) Value { return m.stack[m.base+slot] },
			origin:  origin{"local", c.spelling(name)},
			isLocal: true, slot: slot,
		}
	}
	if i := c.findUpvalue(c.scope, name); i >= 0 {
		return operand{
			eval:   func(m *Machine) Value { return *m.closure.upvalues[i].ref },
			origin: origin{"upvalue", c.spelling(name)},
		}
	}
	global := c.index(constant(c.globals.Value()), constant(String(c.spelling(name))))
	global.origin.scope = "global"
	return global
}

func (c *compiler) index(object, key operand) operand {
	at, from := c.site(object.origin), origin{"field", "?"}
	if key.isConstant && key.constant.is(KindString) {
		from.name = beforeZero(key.constant.Str())
	}
	// What a read-only table holds now, it always will.
	if object.isConstant && key.isConstant && object.constant.is(KindTable) && object.constant.Table().readOnly {
		if v := object.constant.Table().get(key.constant); !v.isNil() {
			known := constant(v)
			known.origin = from
			return known
		}
	}
	return operand{eval: indexer(at, object.eval, key), origin: from}
}

func indexer(at *site, evalObject expression, key operand) expression {
	k, evalKey := key.constant, key.eval
	if key.isConstant && k.is(KindString) {
		name, hash := k.Str(), hashString(k.Str())
		return func(m *Machine) Value {
			object := evalObject(m)
			if object.is(KindTable) {
				m.Poll() // keys can be chosen to collide
				if v := object.Table().field(name, hash); !v.isNil() || object.Table().meta == nil {
					return v
				}
			}
			return m.index(at, object, k)
		}
	}
	if i := int(k.Float()) - 1; key.isNumber() && float64(i+1) == k.Float() {
		return func(m *Machine) Value {
			object := evalObject(m)
			if object.is(KindTable) {
				if array := object.Table().array; uint(i) < uint(len(array)) && !array[i].isNil() {
					return array[i]
				}
			}
			return m.index(at, object, k)
		}
	}
	return func(m *Machine) Value {
		object, k := evalObject(m), evalKey(m)
		if object.is(KindTable) {
			t := object.Table()
			if i, ok := t.arrayIndex(k); ok && !t.array[i].isNil() {
				return t.array[i]
			}
		}
		return m.index(at, object, k)
	}
}

// constructorSize rounds up to four significant bits, as Lua does when it encodes a constructor.
func constructorSize(n int) int {
	shift := max(bits.Len(uint(n))-4, 0)
	return (n + 1<<shift - 1) >> shift << shift
}

// constructorBatch is how many list items Lua stores at a time, which decides whether one
// overwrites an explicit key.
const constructorBatch = 50

func (c *compiler) table(fields []*ast.Field) expression {
	type entry struct {
		key, value expression // the key is nil for a list item
		at         *site
	}
	var entries []entry
	var spread pusher
	listed := 0
	for i, field := range fields {
		var key expression
		if field.Key != nil {
			key = c.expression(field.Key).eval
		}
		value := c.expression(field.Value)
		if key == nil && value.spread != nil && i == len(fields)-1 {
			spread = value.spread
			break
		}
		if key == nil {
			listed++
		}
		entries = append(entries, entry{key, value.eval, c.site()})
	}
	arraySize, hashSize := constructorSize(listed), constructorSize(len(entries)-listed)
	if hashSize == 0 && spread == nil {
		return func(m *Machine) Value {
			t := m.NewTable(arraySize, 0)
			for i := range entries {
				t.array[i] = entries[i].value(m)
			}
			return t.Value()
		}
	}
	return func(m *Machine) Value {
		t, base, stored := m.NewTable(arraySize, hashSize), m.top, 0
		for _, e := range entries {
			if e.key != nil {
				key, value := e.key(m), e.value(m)
				m.checkKey(e.at, key)
				*t.slot(m, key, hashValue(key)) = value
			} else if m.push(e.value(m)); m.top-base == constructorBatch {
				stored = m.popIntoList(t, stored, base)
			}
		}
		if spread != nil {
			spread(m)
		}
		m.popIntoList(t, stored, base)
		return t.Value()
	}
}

// popIntoList moves the values from base up to behind the items already stored, and returns the new count.
func (m *Machine) popIntoList(t *Table, stored, base int) int {
	if m.top == base {
		return stored
	}
	total := stored + m.top - base
	if total > len(t.array) {
		t.resize(m, total, len(t.nodes))
	}
	copy(t.array[stored:], m.stack[base:m.top])
	m.top = base
	return total
}
