package vm

import "github.com/yuin/gopher-lua/ast"

func fromCondition(test condition) operand {
	return operand{test: test, eval: func(m *Machine) Value { return Bool(test(m)) }}
}

func not(test condition) condition { return func(m *Machine) bool { return !test(m) } }

func logicalNot(o operand) operand {
	if o.isConstant {
		return constant(Bool(!o.constant.Truthy()))
	}
	return fromCondition(not(o.condition()))
}

func equality(at *site, left expression, right operand) condition {
	if b := right.constant; right.isConstant && !b.is(KindTable) {
		return func(m *Machine) bool { return rawEqual(left(m), b) }
	}
	evalRight := right.eval
	return func(m *Machine) bool { return m.equal(at, left(m), evalRight(m)) }
}

func (c *compiler) logical(e *ast.LogicalOpExpr) operand {
	first, second := c.expression(e.Lhs), c.expression(e.Rhs)
	if first.isConstant && first.constant.Truthy() == (e.Operator == "and") {
		return operand{eval: second.eval, test: second.test, origin: second.origin}
	}
	if first.isConstant {
		return constant(first.constant)
	}
	left, right, testLeft, testRight := first.eval, second.eval, first.condition(), second.condition()
	if e.Operator == "and" {
		return operand{
			test: func(m *Machine) bool { return testLeft(m) && testRight(m) },
			eval: func(m *Machine) Value {
				if v := left(m); !v.Truthy() {
					return v
				}
				return right(m)
			},
		}
	}
	return operand{
		test: func(m *Machine) bool { return testLeft(m) || testRight(m) },
		eval: func(m *Machine) Value {
			if v := left(m); v.Truthy() {
				return v
			}
			return right(m)
		},
	}
}

func (c *compiler) negation(o operand) operand {
	if o.isNumber() {
		return constant(Number(-o.constant.Float()))
	}
	full, eval := &calculation{negation, c.site(o.origin)}, o.eval
	return operand{eval: func(m *Machine) Value {
		v := eval(m)
		if v.isNumber() {
			return Number(-v.Float())
		}
		return full.run(m, v, v)
	}}
}

func (c *compiler) length(o operand) expression {
	at, eval := c.site(o.origin), o.eval
	return func(m *Machine) Value {
		v := eval(m)
		if v.is(KindTable) {
			m.Poll()
			return integer(v.Table().length())
		}
		if !v.is(KindString) {
			m.failOperand(at, 0, "get length of", v)
		}
		return integer(len(v.Str()))
	}
}

// concatenation compiles a whole chain of .. at once, so that it makes one string.
func (c *compiler) concatenation(e *ast.StringConcatOpExpr) expression {
	var rest ast.Expr
	var parts []operand
	for more := true; more; e, more = rest.(*ast.StringConcatOpExpr) {
		parts, rest = append(parts, c.expression(e.Lhs)), e.Rhs
	}
	last := c.expression(rest)
	last.spread = nil
	parts = append(parts, last)
	pairs := make([]*site, len(parts)-1)
	for i := range pairs {
		pairs[i] = c.site(parts[i].origin, parts[i+1].origin)
	}
	pushParts := pushEach(parts)
	return func(m *Machine) Value {
		base := m.top
		pushParts(m)
		m.site = pairs[0]
		return m.concat(pairs, base)
	}
}
