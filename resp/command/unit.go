package command

import (
	"sluice/resp"
	"sluice/store"
)

// Call is one command of a unit, resolved and checked for arity.
type Call struct {
	Spec *Spec // nil if the session has the reply already
	Args resp.Command
	// Reply is the encoded reply of a call with no Spec, which only needs its place in the order.
	Reply []byte
	// Transaction is set on EXEC.
	Transaction *Transaction
	DB          store.Space
}

// Transaction is what EXEC runs, unless a watched key has changed.
type Transaction struct {
	Watches []Watch
	Calls   []Call
}

// Watch is what one WATCH named, and the bulk string that the engine answered it with.
type Watch struct {
	Keys [][]byte
	Mark []byte
	DB   store.Space
}

// Unit is a run of one connection's commands, with the connection state that they need.
type Unit struct {
	Calls []Call
	Out   *resp.Writer // replies go behind what it has, in its protocol
	Tally Tally
}

// Fail answers every call that the session could not with an error, and returns their number.
func (u *Unit) Fail(text string) int {
	for i := range u.Calls {
		if call := &u.Calls[i]; call.Spec == nil {
			u.Out.Raw(call.Reply)
		} else {
			u.Out.Error(text)
		}
	}
	return len(u.Calls)
}

// Engine is where state lives: this process, a Raft cluster, or a Redis.
type Engine interface {
	// Attach is called once for each connection.
	Attach() Runner
	// Status describes the node. It never waits for the network.
	Status() Status
}

// FewerDatabases is an Engine that may lack some of the numbered databases.
type FewerDatabases interface {
	// RefuseDatabase returns the error reply to selecting db, or nothing if it can be selected.
	RefuseDatabase(db store.Space) string
}

// Runner runs one connection's units, one at a time.
type Runner interface {
	// Run answers at least the unit's first call and returns how many it answered. The others have
	// not run. It reports the unit's Tally once that is final, and keeps nothing of the unit.
	Run(unit *Unit) int
	// Unwatch says that the session has dropped its watches without an EXEC.
	Unwatch()
	// Close ends the connection's use of the engine.
	Close()
}
