// Package vm runs Lua 5.1 scripts that nobody has vetted.
//
// Source is parsed by gopher-lua and compiled to Go closures. Scripts reach nothing but the
// read-only globals, and keep nothing from one run to the next. The caller's duties:
//
//   - Use a machine from one goroutine at a time, and a program only on the machine that compiled it.
//   - Do not keep a value, or a string taken from one, after Run returns: its memory is used again.
package vm

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"
)

// Machine holds the globals, and the state of the run in progress.
type Machine struct {
	thread                 // the one that is running
	site     *site         // of the call being made; nil if Go makes it
	returned Value         // see flow
	results  int           // see flow
	pollDue  atomic.Uint32 // set by the timer

	arena
	maxBytes  int
	allocated int
	deadline  time.Time
	timer     *time.Timer
	aborted   bool // the error being raised cannot be caught

	globals    *Table
	inputs     []*Table
	stringMeta *Table
	caught     func(Value) Value
	firstStack []Value

	nativeCalls int
	running     *coroutine
	coroutines  map[*coroutine]struct{} // started and not finished
	random      seededRandom
	json        jsonOptions
}

// Config is what a host adds to the language.
type Config struct {
	// MaxBytes bounds all that one run allocates, whether or not it is still in use.
	MaxBytes int
	// Install defines the host's globals. Afterwards they and the tables in them are read-only,
	// but for those from DefineInput.
	Install func(m *Machine)
	// Caught, if set, maps an error to the value that pcall returns for it.
	Caught func(Value) Value
}

// New returns a machine with the standard libraries.
func New(config Config) *Machine {
	m := &Machine{
		maxBytes:   math.MaxInt,
		globals:    &Table{},
		caught:     config.Caught,
		firstStack: make([]Value, 512),
		coroutines: map[*coroutine]struct{}{},
	}
	for _, open := range []func(){
		m.openBase, m.openString, m.openTable, m.openMath, m.openCoroutine,
		m.openBit, m.openStruct, m.openJSON, m.openMessagePack,
	} {
		open()
	}
	if config.Install != nil {
		config.Install(m)
	}
	m.globals.readOnly = true
	m.arena = newArena() // only now, so that the libraries are not in it
	m.maxBytes = config.MaxBytes
	m.timer = time.AfterFunc(pollInterval, func() { m.pollDue.Store(1) })
	m.reset()
	return m
}

// Library lists the fields of a read-only table.
type Library map[string]Value

// DefineLibrary adds a global table. Only Config.Install may call it.
func (m *Machine) DefineLibrary(name string, library Library) {
	m.SetField(m.globals, name, m.readOnlyTable(library).Value())
}

// DefineInput adds a global table that scripts may change, and that the host must Refill for each
// run. Only Config.Install may call it.
func (m *Machine) DefineInput(name string) *Table {
	t := &Table{}
	m.inputs = append(m.inputs, t)
	m.SetField(m.globals, name, t.Value())
	return t
}

func (m *Machine) readOnlyTable(library Library) *Table {
	t := m.libraryTable(library)
	t.readOnly = true
	return t
}

func (m *Machine) libraryTable(library Library) *Table {
	t := m.NewTable(0, len(library))
	for name, value := range library {
		m.SetField(t, name, value)
	}
	return t
}

// Host takes part in a run, within its budget.
type Host interface {
	// Begin fills the inputs.
	Begin()
	// End takes the script's first result.
	End(result Value)
	// Describe returns the text for an error value that the script did not catch.
	Describe(thrown Value) string
}

// Run runs a program, and resets the machine. It returns nil or an *Error. The deadline is overrun
// by at most 10 ms and one library call, and a script cannot catch the error for it or for MaxBytes.
func (m *Machine) Run(program *Program, host Host, deadline time.Time) (err error) {
	m.deadline = deadline
	defer func() {
		if raised := recover(); raised != nil {
			err = m.uncaught(raised, host)
		}
		m.reset()
	}()
	host.Begin()
	result := m.finishOne(m.enter(&program.main, 0), 0)
	m.site = nil
	host.End(result)
	return nil
}

func (m *Machine) reset() {
	if len(m.coroutines) > 0 {
		m.stopCoroutines()
	}
	if m.allocated > 0 { // so stale slots may keep much from the collector
		clear(m.firstStack)
		m.thread, m.returned = thread{}, Nil
		for _, input := range m.inputs {
			*input = Table{}
		}
	}
	m.arena.reset()
	m.stack, m.open, m.callers = m.firstStack, m.open[:0], m.callers[:0]
	m.base, m.top, m.depth, m.paidDepth, m.boundaries = 0, 0, 0, firstPaidDepth, 0
	m.site, m.running, m.closure = nil, nil, nil
	m.allocated, m.nativeCalls, m.aborted = 0, 0, false
	m.random, m.json = seededRandom{}, defaultJSONOptions
}

// Charge counts memory against the run's budget, before it is allocated.
func (m *Machine) Charge(bytes int) {
	if bytes > m.maxBytes-m.allocated {
		m.Abort(fmt.Sprintf("script exceeded its memory budget of %d MiB", m.maxBytes>>20))
	}
	m.allocated += bytes
	m.Poll()
}

// Poll ends a run that is out of time. It is one load, so every loop and every operation whose
// cost grows with its operands can afford it, and few runs ever read the clock.
func (m *Machine) Poll() {
	if m.pollDue.Load() != 0 {
		m.checkTime()
	}
}

// pollAt is Poll for a loop, whose line is then the one that a spent budget names.
func (m *Machine) pollAt(at *site) {
	m.site = at
	m.Poll()
}

// checkTime leaves the poll due when time is up, so that the next run with the same deadline ends at once.
func (m *Machine) checkTime() {
	if time.Now().After(m.deadline) {
		m.Abort("script exceeded its time budget")
	}
	m.pollDue.Store(0)
	m.timer.Reset(pollInterval)
}
