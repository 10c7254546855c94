package vm

import "github.com/yuin/gopher-lua/ast"

// loopBody compiles a block that starts with the loop's variables, and returns the slot of the first.
func (c *compiler) loopBody(nodes []ast.Stmt, variables ...string) (statement, int) {
	first := c.declare(variables...)
	c.loops++
	body := c.sequence(nodes)
	c.loops--
	return c.endScope(first, body), first
}

// afterLoop is how a loop ends whose body did not reach its end.
func afterLoop(end flow) flow {
	if end == flowBreak {
		return flowNext
	}
	return end
}

func (c *compiler) whileLoop(s *ast.WhileStmt) statement {
	at, test := c.site(), c.expression(s.Condition).condition()
	body, _ := c.loopBody(s.Stmts)
	return func(m *Machine) flow {
		for test(m) {
			m.pollAt(at)
			if end := body(m); end != flowNext {
				return afterLoop(end)
			}
		}
		return flowNext
	}
}

func (c *compiler) repeatLoop(s *ast.RepeatStmt) statement {
	at, first := c.site(), len(c.locals)
	c.loops++
	body := c.sequence(s.Stmts)
	c.loops--
	done := c.expression(s.Condition).condition() // which sees the body's locals
	round := c.endScope(first, func(m *Machine) flow {
		end := body(m)
		if end == flowNext && done(m) {
			return flowBreak
		}
		return end
	})
	return func(m *Machine) flow {
		for {
			m.pollAt(at)
			if end := round(m); end != flowNext {
				return afterLoop(end)
			}
		}
	}
}

func (c *compiler) countingLoop(s *ast.NumberForStmt) statement {
	evalStart, evalLimit, evalStep := c.expression(s.Init).eval, c.expression(s.Limit).eval, constant(Number(1)).eval
	if s.Step != nil {
		evalStep = c.expression(s.Step).eval
	}
	at := c.site()
	body, slot := c.loopBody(s.Stmts, s.Name)
	return func(m *Machine) flow {
		a, b, c := evalStart(m), evalLimit(m), evalStep(m)
		i, limit, step := m.loopNumber(at, a, "initial value"), m.loopNumber(at, b, "limit"), m.loopNumber(at, c, "step")
		// Lua starts one step back, which can round.
		for i = i - step + step; step > 0 && i <= limit || !(step > 0) && limit <= i; i += step {
			m.pollAt(at)
			m.stack[m.base+slot] = Number(i)
			if end := body(m); end != flowNext {
				return afterLoop(end)
			}
		}
		return flowNext
	}
}

func (m *Machine) loopNumber(at *site, v Value, role string) float64 {
	m.Poll()
	n, ok := v.ToNumber()
	if !ok {
		m.failAt(at, "'for' "+role+" must be a number")
	}
	return n
}

func (c *compiler) iteratorLoop(s *ast.GenericForStmt) statement {
	pushValues, at, count := pushEach(c.expressions(s.Exprs)), c.site(origin{"local", "(for generator)"}), len(s.Names)
	body, slot := c.loopBody(s.Stmts, s.Names...)
	return func(m *Machine) flow {
		base := m.top
		pushValues(m)
		m.setTop(base + 3)
		iterator, state, control := m.stack[base], m.stack[base+1], m.stack[base+2]
		m.top = base
		for {
			m.pollAt(at)
			if iterator == ipairsIterator && state.is(KindTable) && control.isNumber() {
				m.pushNextItem(state.Table(), int(int32(Truncate(control.Float()))))
			} else {
				m.callFrom(at, iterator, state, control)
			}
			m.popIntoLocals(base, slot, count)
			if control = m.stack[m.base+slot]; control.isNil() {
				return flowNext
			}
			if end := body(m); end != flowNext {
				return afterLoop(end)
			}
		}
	}
}
