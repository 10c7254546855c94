package command

import (
	"slices"
	"time"

	"sluice/resp"
	"sluice/store"
)

// Context is what a handler gets. The handler writes exactly one reply, and keeps none of Args.
type Context struct {
	Spec *Spec
	Args resp.Command
	Out  *resp.Writer
	DB   store.Space // SELECT changes it

	Session *Session // for a Local command outside scripts, else nil

	// For all but Local commands.
	Executor *Executor
	Store    *store.Store // nil in the proxy
	Tally    *Tally
	Deadline time.Time // for scripts; shared by all that a unit runs

	// Nested is set in a transaction or a script, where no reply can be held.
	Nested bool

	replyStart       int     // where in Out the top-level command's reply starts
	scriptWriteBytes int     // what the top-level command's scripts have written
	lastScript       *script // one that this unit has found in the store, and not removed since
}

// find looks up a key of the selected database.
func (c *Context) find(key []byte) store.Item { return c.Store.Find(c.DB, key) }

// holds reports whether the item is missing or of this kind. If not, it replies WRONGTYPE.
func (c *Context) holds(item *store.Item, kind store.Kind) bool {
	if item.Kind != kind && item.Exists() {
		c.Out.Error(errWrongType)
		return false
	}
	return true
}

// integer parses an argument. If that fails it replies with Redis's error.
func (c *Context) integer(word []byte) (int64, bool) {
	n, ok := resp.ParseInt(word)
	if !ok {
		c.Out.Error(errNotInteger)
	}
	return n, ok
}

// replyTooLarge tells a handler that writes many elements to stop. Its reply becomes an error.
func (c *Context) replyTooLarge() bool { return len(c.Out.Buf)-c.replyStart > MaxReplyBytes }

// invoke runs a resolved command, at top level or nested.
func (c *Context) invoke(spec *Spec, args resp.Command) {
	c.Spec, c.Args = spec, args
	if spec.Is(Grows) && !c.admit() {
		return
	}
	start := len(c.Out.Buf)
	spec.Run(c)
	if c.replyTooLarge() {
		c.Out.Buf = c.Out.Buf[:start]
		c.Out.Error(errReplyTooLarge)
	}
}

// admit refuses a Grows command with an overlong key, or one that needs memory that is not there.
// A command whose keys are not among its arguments, or that may well write nothing, leaves the flag
// off and asks hasRoom itself.
func (c *Context) admit() bool {
	if !c.Executor.full() && !slices.ContainsFunc(c.Args, func(arg []byte) bool { return len(arg) > MaxKeyBytes }) {
		return true
	}
	for _, at := range c.Spec.Keys.Positions(c.Args) {
		if len(c.Args[at]) > MaxKeyBytes {
			c.Out.Error(errKeyTooLong)
			return false
		}
		if c.Executor.full() {
			if item := c.find(c.Args[at]); !c.hasRoom(&item, c.Spec.Is(Steady)) {
				return false
			}
		}
	}
	return true
}

// hasRoom reports whether there is memory to write the item, and replies OOM if not. At the limit
// existing keys keep working: a steady write always, and one that grows until a grace is used up.
func (c *Context) hasRoom(item *store.Item, steady bool) bool {
	e := c.Executor
	if !e.full() || item.Exists() && (steady || e.store.Bytes() < e.MaxMemory+e.MaxMemory/memoryGraceDivisor) {
		return true
	}
	c.Out.Error(errOutOfMemory)
	return false
}
