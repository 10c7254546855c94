package vm

import (
	"fmt"
	"slices"
	"strings"
)

// Error is why a run failed.
type Error struct {
	Message string
	Source  string // the name that the chunk was compiled under; empty if no Lua was running
	Line    int
	// Internal marks a Go panic, which is a bug here or in the host.
	Internal bool
}

func (e *Error) Error() string { return e.Message }

// chunk names a piece of source, in full and as messages show it.
type chunk struct{ source, short string }

// site is a place in the source at which something can fail.
type site struct {
	chunk    *chunk
	line     int
	operands [2]origin
}

// origin says where an operand came from, such as local 'x'. Both parts are empty if it has no name.
type origin struct{ scope, name string }

func (at *site) prefix() string {
	if at == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", at.chunk.short, at.line)
}

// thrown is the panic that carries a Lua error.
type thrown struct {
	value Value
	at    *site
}

// Throw raises a Lua error with any value.
func (m *Machine) Throw(value Value) {
	at := m.site
	for _, caller := range slices.Backward(m.callers) {
		if at != nil {
			break
		}
		at = caller
	}
	panic(&thrown{value, at})
}

// Abort ends the run with an error that the script cannot catch.
func (m *Machine) Abort(message string) {
	m.aborted = true
	m.Throw(String(message))
}

// failf raises an error from a library function, at the line that called it.
func (m *Machine) failf(format string, args ...any) { m.failAt(m.site, fmt.Sprintf(format, args...)) }

func (m *Machine) failAt(at *site, message string) {
	if at != nil {
		m.site = at
	}
	m.Charge(bytesPerError + len(message))
	m.Throw(String(at.prefix() + message))
}

// failOperand reports that an operation does not apply to its first or second operand.
func (m *Machine) failOperand(at *site, operand int, operation string, v Value) {
	if at != nil && at.operands[operand].scope != "" {
		from := at.operands[operand]
		m.failAt(at, fmt.Sprintf("attempt to %s %s '%s' (a %s value)", operation, from.scope, from.name, v.Kind()))
	}
	m.failAt(at, fmt.Sprintf("attempt to %s a %s value", operation, v.Kind()))
}

// unnamed is the same place, for operands that the source does not name.
func (at *site) unnamed() *site {
	if at == nil || at.operands[0].scope == "" {
		return at
	}
	return &site{chunk: at.chunk, line: at.line}
}

func (m *Machine) uncaught(raised any, host Host) *Error {
	lua, ok := raised.(*thrown)
	if !ok {
		return &Error{Message: host.Describe(String(fmt.Sprint("internal error: ", raised))), Internal: true}
	}
	err := &Error{Message: strings.Clone(host.Describe(lua.value))}
	if lua.at != nil {
		err.Source, err.Line = strings.Clone(lua.at.chunk.source), lua.at.line
	}
	return err
}

// protect runs body and returns the Lua error that it raised, if any, with the thread put back as it was.
func (m *Machine) protect(top int, body func()) (failure *thrown) {
	saved, site, nativeCalls, finished := m.thread, m.site, m.nativeCalls, false
	defer func() {
		if finished || m.aborted {
			return
		}
		failure = m.catch(recover())
		m.closeUpvalues(top)
		m.base, m.top, m.closure, m.varargs = saved.base, top, saved.closure, saved.varargs
		m.depth, m.boundaries, m.callers = saved.depth, saved.boundaries, m.callers[:len(saved.callers)]
		m.site, m.nativeCalls = site, nativeCalls
	}()
	body()
	finished = true
	return nil
}

// catch returns a recovered Lua error, and raises anything else again.
func (m *Machine) catch(raised any) *thrown {
	failure, ok := raised.(*thrown)
	if !ok {
		m.aborted = true
		panic(raised)
	}
	return failure
}
