package vm

import "github.com/yuin/gopher-lua/ast"

func (c *compiler) call(e *ast.FuncCallExpr) operand {
	c.descend(e) // a call takes more of the Go stack than other nodes do
	defer c.ascend()
	if e.Receiver != nil {
		return c.methodCall(e)
	}
	callee := c.expression(e.Func)
	at := c.site(callee.origin)
	args := c.expressions(e.Args)
	if callee.isConstant && callee.constant.is(KindFunction) && callee.constant.function().one != nil {
		return operand{eval: c.libraryCall(at, callee.constant, args)}
	}
	evalCallee, pushArgs := callee.eval, pushEach(args)
	return anyCall(at, func(m *Machine) Value {
		f := evalCallee(m)
		pushArgs(m)
		return f
	})
}

func (c *compiler) methodCall(e *ast.FuncCallExpr) operand {
	receiver, name := c.expression(e.Receiver), c.spelling(e.Method)
	lookup, at := c.site(receiver.origin), c.site(origin{"method", name})
	evalReceiver, pushArgs := receiver.eval, pushEach(c.expressions(e.Args))
	return anyCall(at, func(m *Machine) Value {
		self := evalReceiver(m)
		f := m.index(lookup, self, String(name))
		m.push(self)
		pushArgs(m)
		return f
	})
}

// anyCall compiles a call for each place that it may stand in. prepare pushes the arguments and
// returns what to call.
func anyCall(at *site, prepare expression) operand {
	return operand{
		eval: func(m *Machine) Value {
			base := m.top
			callee := prepare(m)
			m.site = at
			return m.finishOne(m.invoke(callee, base), base)
		},
		spread: func(m *Machine) {
			base := m.top
			callee := prepare(m)
			m.site = at
			m.finishAll(m.invoke(callee, base), base)
		},
		tail: func(m *Machine) flow {
			base := m.top
			callee := prepare(m)
			m.site = at
			f := m.callable(callee, base)
			if f.proto == nil {
				return m.invokeNative(f, base)
			}
			m.returned, m.results = f.value(), base
			return flowTailCall
		},
	}
}

// libraryCall compiles a call of a Go function that is known now and has one result.
func (c *compiler) libraryCall(at *site, callee Value, args []operand) expression {
	f := callee.function()
	single, spread := split(args)
	switch {
	case spread != nil:
	case len(single) == 1 && callee == c.globals.Field("tonumber"):
		return toNumberCall(single[0])
	case len(single) == 1 && f.numeric != nil:
		arg := single[0]
		return func(m *Machine) Value {
			v := arg(m)
			if v.isNumber() {
				return Number(f.numeric(v.Float()))
			}
			return m.callOne(at, callee, v)
		}
	case len(single) == 2 && f.pair != nil:
		left, right := single[0], single[1]
		return func(m *Machine) Value {
			a, b := left(m), right(m)
			if a.isNumber() && b.isNumber() {
				return Number(f.pair(a.Float(), b.Float()))
			}
			return m.callOne(at, callee, a, b)
		}
	}
	body := f.one
	return func(m *Machine) Value {
		base := m.top
		if base+len(single) > len(m.stack) {
			m.growStack(base + len(single))
		}
		for _, eval := range single {
			v := eval(m)
			m.stack[m.top] = v
			m.top++
		}
		if spread != nil {
			spread(m)
		}
		m.site = at
		m.Poll()
		result := body(m, m.stack[base:m.top])
		m.top = base
		return result
	}
}

func toNumberCall(arg expression) expression {
	return func(m *Machine) Value {
		v := arg(m)
		m.Poll()
		if n, ok := v.ToNumber(); ok {
			return Number(n)
		}
		return Nil
	}
}
