package vm

import "github.com/yuin/gopher-lua/ast"

// The closures in this file differ only in an operator. They are written out because one shared
// closure would pay for a second indirect call on every operation.

func (c *compiler) arithmetic(e *ast.ArithmeticOpExpr) operand {
	left, right := c.expression(e.Lhs), c.expression(e.Rhs)
	full := &calculation{arithmetics[e.Operator], c.site(left.origin, right.origin)}
	var eval expression
	switch {
	case left.isNumber() && right.isNumber():
		return constant(Number(full.apply(left.constant.Float(), right.constant.Float())))
	case right.isNumber():
		eval = arithmeticOnConstant(e.Operator, full, left.eval, right.constant)
	case left.isLocal:
		eval = arithmeticOnLocal(e.Operator, full, left.slot, right.eval)
	default:
		eval = arithmeticOnAny(e.Operator, full, left.eval, right.eval)
	}
	return operand{eval: eval}
}

func arithmeticOnConstant(operator string, full *calculation, left expression, b Value) expression {
	switch operator {
	case "+":
		return func(m *Machine) Value {
			a := left(m)
			if a.isNumber() {
				return Number(a.Float() + b.Float())
			}
			return full.run(m, a, b)
		}
	case "-":
		return func(m *Machine) Value {
			a := left(m)
			if a.isNumber() {
				return Number(a.Float() - b.Float())
			}
			return full.run(m, a, b)
		}
	case "*":
		return func(m *Machine) Value {
			a := left(m)
			if a.isNumber() {
				return Number(a.Float() * b.Float())
			}
			return full.run(m, a, b)
		}
	case "/":
		return func(m *Machine) Value {
			a := left(m)
			if a.isNumber() {
				return Number(a.Float() / b.Float())
			}
			return full.run(m, a, b)
		}
	}
	return func(m *Machine) Value {
		return full.run(m, left(m), b)
	}
}

// arithmeticOnLocal reads the local last, as Lua does, so it sees what the right operand did to it.
func arithmeticOnLocal(operator string, full *calculation, slot int, right expression) expression {
	switch operator {
	case "+":
		return func(m *Machine) Value {
			b := right(m)
			a := m.stack[m.base+slot]
			if a.isNumber() && b.isNumber() {
				return Number(a.Float() + b.Float())
			}
			return full.run(m, a, b)
		}
	case "-":
		return func(m *Machine) Value {
			b := right(m)
			a := m.stack[m.base+slot]
			if a.isNumber() && b.isNumber() {
				return Number(a.Float() - b.Float())
			}
			return full.run(m, a, b)
		}
	case "*":
		return func(m *Machine) Value {
			b := right(m)
			a := m.stack[m.base+slot]
			if a.isNumber() && b.isNumber() {
				return Number(a.Float() * b.Float())
			}
			return full.run(m, a, b)
		}
	case "/":
		return func(m *Machine) Value {
			b := right(m)
			a := m.stack[m.base+slot]
			if a.isNumber() && b.isNumber() {
				return Number(a.Float() / b.Float())
			}
			return full.run(m, a, b)
		}
	}
	return func(m *Machine) Value {
		b := right(m)
		return full.run(m, m.stack[m.base+slot], b)
	}
}

func arithmeticOnAny(operator string, full *calculation, left, right expression) expression {
	switch operator {
	case "+":
		return func(m *Machine) Value {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return Number(a.Float() + b.Float())
			}
			return full.run(m, a, b)
		}
	case "-":
		return func(m *Machine) Value {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return Number(a.Float() - b.Float())
			}
			return full.run(m, a, b)
		}
	case "*":
		return func(m *Machine) Value {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return Number(a.Float() * b.Float())
			}
			return full.run(m, a, b)
		}
	case "/":
		return func(m *Machine) Value {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return Number(a.Float() / b.Float())
			}
			return full.run(m, a, b)
		}
	}
	return func(m *Machine) Value {
		return full.run(m, left(m), right(m))
	}
}

func (c *compiler) comparison(e *ast.RelationalOpExpr) condition {
	first, second := c.expression(e.Lhs), c.expression(e.Rhs)
	at, left, right := c.site(), first.eval, second.eval
	switch e.Operator {
	case "<":
		return func(m *Machine) bool {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return a.Float() < b.Float()
			}
			return m.less(at, a, b)
		}
	case "<=":
		return func(m *Machine) bool {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return a.Float() <= b.Float()
			}
			return m.lessOrEqual(at, a, b)
		}
	case ">":
		return func(m *Machine) bool {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return a.Float() > b.Float()
			}
			return m.less(at, b, a)
		}
	case ">=":
		return func(m *Machine) bool {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return a.Float() >= b.Float()
			}
			return m.lessOrEqual(at, b, a)
		}
	case "~=":
		return not(equality(at, left, second))
	}
	return equality(at, left, second)
}
