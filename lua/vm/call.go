package vm

import "unsafe"

// thread is the call stack of the main program or of one coroutine. A function's locals start at
// base, and the arguments and results of the calls that it makes come and go at top.
type thread struct {
	stack     []Value
	base, top int
	closure   *function
	varargs   []Value
	callers   []*site
	open      []*upvalue // in order of index

	depth      int // the sum of the running functions' tree depths, which measures the Go stack
	paidDepth  int // what the allocation budget has been charged for
	boundaries int // calls made by Go, which a coroutine cannot yield across
}

const firstPaidDepth = 64

// function is Lua code with its upvalues, or Go code with one result, or Go code that pushes its results.
type function struct {
	proto    *proto
	upvalues []*upvalue
	one      func(m *Machine, args []Value) Value
	many     func(m *Machine, args []Value)
	// numeric, if set, is what one does with one number, and pair with two.
	numeric func(float64) float64
	pair    func(a, b float64) float64
}

func (f *function) value() Value { return reference(KindFunction, unsafe.Pointer(f)) }

// Func returns a Lua function with one result.
func Func(body func(m *Machine, args []Value) Value) Value { return (&function{one: body}).value() }

// Proc returns a Lua function without results.
func Proc(body func(m *Machine, args []Value)) Value { return pushing(body) }

// pushing returns a Lua function whose results are what body pushes.
func pushing(body func(m *Machine, args []Value)) Value { return (&function{many: body}).value() }

// flow is how a statement ends.
type flow uint8

const (
	flowNext       flow = iota
	flowBreak           // leave the loop
	flowReturn          // the one result is Machine.returned
	flowReturnMany      // the results are on the stack from Machine.results up
	flowTailCall        // call Machine.returned with the arguments from Machine.results up
)

// upvalue is a captured local. It points into the stack until the local's scope ends.
type upvalue struct {
	ref    *Value
	closed Value
	index  int
}

func (m *Machine) push(v Value) {
	if m.top == len(m.stack) {
		m.growStack(m.top + 1)
	}
	m.stack[m.top] = v
	m.top++
}

func (m *Machine) pushAll(values ...Value) {
	if m.top+len(values) > len(m.stack) {
		m.growStack(m.top + len(values))
	}
	m.top += copy(m.stack[m.top:], values)
}

// setTop drops values, or adds nils.
func (m *Machine) setTop(top int) {
	for m.top < top {
		m.push(Nil)
	}
	m.top = top
}

func (m *Machine) growStack(size int) {
	if size > maxStackValues {
		m.failf("stack overflow")
	}
	grown := m.values.take(m, min(2*size, maxStackValues))
	copy(grown, m.stack)
	m.stack = grown
	for _, u := range m.open {
		u.ref = &grown[u.index]
	}
}

func (m *Machine) capture(index int) *upvalue {
	i := len(m.open)
	for ; i > 0 && m.open[i-1].index >= index; i-- {
		if m.open[i-1].index == index {
			return m.open[i-1]
		}
	}
	u := &m.upvalues.take(m, 1)[0]
	u.ref, u.index = &m.stack[index], index
	m.open = append(m.open, nil)
	copy(m.open[i+1:], m.open[i:])
	m.open[i] = u
	return u
}

func (m *Machine) closeUpvalues(from int) {
	for n := len(m.open); n > 0 && m.open[n-1].index >= from; n-- {
		u := m.open[n-1]
		u.closed, u.ref = *u.ref, &u.closed
		m.open = m.open[:n-1]
	}
}

// invoke calls callee from Machine.site, with the arguments from base up.
func (m *Machine) invoke(callee Value, base int) flow {
	f := m.callable(callee, base)
	if f.proto != nil {
		return m.enter(f, base)
	}
	return m.invokeNative(f, base)
}

func (m *Machine) invokeNative(f *function, base int) flow {
	m.Poll()
	top := m.top
	if f.one != nil {
		m.returned = f.one(m, m.stack[base:top])
		return flowReturn
	}
	f.many(m, m.stack[base:top])
	m.results = top
	return flowReturnMany
}

func (m *Machine) callable(callee Value, base int) *function {
	if callee.is(KindFunction) {
		return callee.function()
	}
	return m.callMetamethod(callee, base)
}

// callMetamethod returns callee's __call, and makes callee its first argument.
func (m *Machine) callMetamethod(callee Value, base int) *function {
	handler := m.metamethod(callee, "__call")
	if !handler.is(KindFunction) {
		m.failOperand(m.site, 0, "call", callee)
	}
	m.push(Nil)
	copy(m.stack[base+1:m.top], m.stack[base:])
	m.stack[base] = callee
	return handler.function()
}

// enter runs a Lua function, and those that it calls in tail position.
func (m *Machine) enter(f *function, base int) flow {
	if len(m.callers) >= maxCalls {
		m.failf("stack overflow")
	}
	outerBase, outerClosure, outerDepth := m.base, m.closure, m.depth
	m.callers = append(m.callers, m.site)
	var end flow
	for {
		m.Poll()
		p := f.proto
		if m.depth = outerDepth + p.depth; m.depth > m.paidDepth {
			m.deepen()
		}
		m.closure = f
		if p.usesVarargs {
			end = m.runVariadic(p, base)
		} else {
			m.openFrame(p, base)
			end = p.body(m)
		}
		if end != flowTailCall {
			break
		}
		f = m.returned.function()
		m.top = base + copy(m.stack[base:], m.stack[m.results:m.top])
		m.callers[len(m.callers)-1] = nil
	}
	m.callers = m.callers[:len(m.callers)-1]
	m.base, m.closure, m.depth = outerBase, outerClosure, outerDepth
	if end == flowNext {
		m.results = m.top
		return flowReturnMany
	}
	return end
}

func (m *Machine) openFrame(p *proto, base int) {
	if base+p.slots > len(m.stack) {
		m.growStack(base + p.slots)
	}
	for i := m.top; i < base+p.params; i++ {
		m.stack[i] = Nil
	}
	m.base, m.top = base, base+p.slots
}

// runVariadic leaves the arguments where they are, and opens the frame above them.
func (m *Machine) runVariadic(p *proto, base int) flow {
	outer, top := m.varargs, m.top
	named := min(base+p.params, top)
	m.varargs = m.stack[named:top]
	m.pushAll(m.stack[base:named]...)
	m.openFrame(p, top)
	end := p.body(m)
	m.varargs = outer
	return end
}

func (m *Machine) deepen() {
	if m.depth > maxRunDepth {
		m.failf("stack overflow")
	}
	paid := min(2*m.depth, maxRunDepth)
	m.Charge((paid - m.paidDepth) * bytesPerRunDepth)
	m.paidDepth = paid
}

// finishOne ends a call whose arguments began at base, and returns its first result.
func (m *Machine) finishOne(end flow, base int) Value {
	result := m.returned
	if end != flowReturn {
		if result = Nil; m.results < m.top {
			result = m.stack[m.results]
		}
	}
	m.top = base
	return result
}

// finishAll ends a call by putting its results in place of its arguments.
func (m *Machine) finishAll(end flow, base int) {
	if end == flowReturn {
		m.top = base
		m.push(m.returned)
	} else {
		m.top = base + copy(m.stack[base:], m.stack[m.results:m.top])
	}
}

// callFrom pushes the results of a call that Go makes: for the operator at a site, or for a
// library function if that is nil.
func (m *Machine) callFrom(at *site, callee Value, args ...Value) {
	outer, callers, base := m.site, len(m.callers), m.top
	if m.nativeCalls >= maxNativeCalls {
		m.failAt(at, "C stack overflow")
	}
	if at == nil {
		m.callers = append(m.callers, outer)
	} else if !callee.is(KindFunction) {
		at = at.unnamed()
	}
	m.pushAll(args...)
	m.site = at
	m.nativeCalls++
	m.boundaries++
	m.finishAll(m.invoke(callee, base), base)
	m.nativeCalls--
	m.boundaries--
	m.site, m.callers = outer, m.callers[:callers]
}

// callOne is callFrom for the first result alone.
func (m *Machine) callOne(at *site, callee Value, args ...Value) Value {
	base := m.top
	m.callFrom(at, callee, args...)
	m.results = base
	return m.finishOne(flowReturnMany, base)
}
