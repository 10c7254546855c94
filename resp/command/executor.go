package command

import (
	"time"

	"sluice/store"
)

// Settings are an operator's limits on what commands may take.
type Settings struct {
	MaxMemory     int64         // for keys and values; 0 is no limit
	ScriptTimeout time.Duration // 0 is DefaultScriptTimeout
}

// Executor runs units against a store. Its owner holds the store's lock around each call.
type Executor struct {
	Settings
	// Publish sends a message to subscribers once the unit's changes hold, and returns their number.
	// It copies what it keeps.
	Publish func(channel, message []byte) int

	store   *store.Store
	context Context
	digits  [48]byte // where a handler writes a number on its way into the store
	guessed [store.PrefetchKeys]int
	scripts scriptState
	limits  limitState
}

// Basis says what a unit's replies rest on, and so what they must wait for.
type Basis uint8

// Each basis asks more than the one before.
const (
	NoState         Basis = iota
	SettledRefusals       // only limiters' refusals, from committed state
	AnyState
)

// Run runs at least a unit's first call, at the store's time, and returns how many it ran. The
// caller has just read started from the clock.
func (e *Executor) Run(state *store.Store, unit *Unit, started time.Time) (ran int, basis Basis) {
	timeout := e.ScriptTimeout
	if timeout == 0 {
		timeout = DefaultScriptTimeout
	}
	e.store = state
	c, out := &e.context, unit.Out
	*c = Context{Out: out, Executor: e, Store: state, Tally: &unit.Tally, Deadline: started.Add(timeout)}
	unit.Tally.Reset()
	state.ReadUnsettled()
	writes, replyLimit, writeLimit := state.Writes(), len(out.Buf)+maxUnitReplyBytes, state.OpenBytes()+maxUnitWriteBytes

	for more := true; more && ran < len(unit.Calls); ran++ {
		if ran%store.PrefetchKeys == 0 {
			e.prefetch(unit.Calls[ran:])
		}
		call := &unit.Calls[ran]
		if call.Spec == nil {
			out.Raw(call.Reply)
			continue
		}
		c.DB, c.replyStart = call.DB, len(out.Buf)
		decided := len(unit.Tally.Decisions)
		if call.Transaction != nil {
			c.exec(call.Transaction)
		} else {
			c.invoke(call.Spec, call.Args)
		}
		if basis != AnyState {
			basis = max(basis, basisOf(call.Spec, unit.Tally.Decisions[decided:]))
		}
		more = len(out.Buf) < replyLimit && state.OpenBytes() < writeLimit &&
			(!call.Spec.Is(Slow) || time.Since(started) < maxUnitTime)
	}
	if state.ReadUnsettled() || state.Writes() != writes {
		basis = AnyState
	}
	*c = Context{}
	return ran, basis
}

// prefetch readies the keys of the next calls.
func (e *Executor) prefetch(calls []Call) {
	if len(calls) == 1 {
		return
	}
	for i := range calls[:min(len(calls), store.PrefetchKeys)] {
		call := &calls[i]
		if call.Transaction != nil && len(call.Transaction.Calls) > 0 {
			call = &call.Transaction.Calls[0]
		}
		if call.Spec == nil {
			continue
		}
		if keys := &call.Spec.Keys; keys.Guess != nil {
			for _, at := range keys.Guess(call.Args, e.guessed[:0]) {
				e.store.Prefetch(call.DB, call.Args[at])
			}
		} else if keys.First > 0 && keys.First < len(call.Args) {
			e.store.Prefetch(call.DB, call.Args[keys.First])
		}
	}
	e.store.Fetch()
}

func basisOf(spec *Spec, decisions []Decision) Basis {
	switch {
	case spec.Is(Stateless):
		return NoState
	case !spec.Is(Slow) && len(decisions) == 1 && decisions[0].Refused && !decisions[0].Shadow:
		return SettledRefusals // scripts and transactions are Slow, so this is a limiter's own reply
	}
	return AnyState
}

func (e *Executor) full() bool { return e.MaxMemory > 0 && e.store.Bytes() >= e.MaxMemory }
