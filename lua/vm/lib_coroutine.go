package vm

import (
	"iter"
	"unsafe"
)

// coroutine runs on a goroutine of its own, which never runs at the same time as its resumer.
type coroutine struct {
	thread thread // while it is not running
	body   *function
	status string
	passed []Value // by the last resume, yield or return
	failed *thrown

	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
}

func (co *coroutine) value() Value { return reference(KindThread, unsafe.Pointer(co)) }

func (m *Machine) openCoroutine() {
	m.DefineLibrary("coroutine", Library{
		"create": Func(func(m *Machine, args []Value) Value { return m.newCoroutine(args).value() }),
		"status": Func(func(m *Machine, args []Value) Value { return String(m.coroutineArg(args).status) }),
		"resume": pushing(coroutineResume),
		"wrap":   Func(coroutineWrap),
		"yield":  pushing(coroutineYield),
		"running": Func(func(m *Machine, _ []Value) Value {
			if m.running == nil {
				return Nil
			}
			return m.running.value()
		}),
	})
}

func (m *Machine) newCoroutine(args []Value) *coroutine {
	body := optional(args, 0)
	if !body.is(KindFunction) || body.function().proto == nil {
		m.failArgument(0, "Lua function expected")
	}
	m.Charge(bytesPerCoroutine)
	return &coroutine{body: body.function(), status: "suspended"}
}

func (m *Machine) coroutineArg(args []Value) *coroutine {
	if !optional(args, 0).is(KindThread) {
		m.failArgument(0, "coroutine expected")
	}
	return args[0].coroutine()
}

func coroutineResume(m *Machine, args []Value) {
	results, ok := m.resume(m.coroutineArg(args), args[1:])
	m.push(Bool(ok))
	m.pushAll(results...)
}

func coroutineWrap(m *Machine, args []Value) Value {
	co := m.newCoroutine(args)
	return pushing(func(m *Machine, args []Value) {
		results, ok := m.resume(co, args)
		if !ok {
			baseError(m, results)
		}
		m.pushAll(results...)
	})
}

// resume returns what the coroutine yields or returns, or else its error alone.
func (m *Machine) resume(co *coroutine, args []Value) (results []Value, ok bool) {
	switch {
	case co.status != "suspended":
		return []Value{String("cannot resume " + co.status + " coroutine")}, false
	case m.nativeCalls >= maxNativeCalls:
		return []Value{String("C stack overflow")}, false
	case co.resume == nil:
		m.start(co)
	}
	resumer, thread, site, nativeCalls := m.running, m.thread, m.site, m.nativeCalls
	if resumer != nil {
		resumer.status = "normal"
	}
	m.running, m.thread, m.nativeCalls = co, co.thread, nativeCalls+1
	co.status, co.passed = "running", args
	_, yielded := co.resume()
	co.status, co.thread = "suspended", m.thread
	m.running, m.thread, m.site, m.nativeCalls = resumer, thread, site, nativeCalls
	if resumer != nil {
		resumer.status = "running"
	}
	if !yielded {
		co.status = "dead"
		delete(m.coroutines, co)
	}
	if co.failed != nil {
		return []Value{co.failed.value}, false
	}
	return co.passed, true
}

func (m *Machine) start(co *coroutine) {
	if len(m.coroutines) == maxCoroutines {
		m.failf("more than %d unfinished coroutines", maxCoroutines)
	}
	m.coroutines[co] = struct{}{}
	co.resume, co.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if co.stop == nil {
				_ = recover() // the panic with which coroutineYield unwinds
			}
		}()
		co.yield, m.site = yield, nil
		co.failed = m.protect(0, func() {
			m.pushAll(co.passed...)
			m.finishAll(m.enter(co.body, 0), 0)
			co.passed = m.stack[:m.top]
		})
	})
}

func coroutineYield(m *Machine, args []Value) {
	co := m.running
	if co == nil || m.boundaries > 0 {
		m.failAt(nil, "attempt to yield across metamethod/C-call boundary")
	}
	co.passed = args
	if !co.yield(struct{}{}) {
		m.Abort("the run is over")
	}
	m.pushAll(co.passed...)
}

// stopCoroutines ends the goroutines of those that the script left suspended.
func (m *Machine) stopCoroutines() {
	for co := range m.coroutines {
		stop := co.stop
		co.stop = nil
		stop()
	}
	clear(m.coroutines)
}
