package command

import (
	"bytes"
	"slices"
	"time"

	"sluice/internal/codec"
	"sluice/resp"
	"sluice/store"
)

// The session queues a transaction and handles these three itself; the engine sees only WATCH and
// EXEC, with all that was queued.
var (
	multiSpec = &Spec{Name: "multi", Arity: 1, Flags: Local | Unqueued | NoScript, Summary: "Starts a transaction."}
	execSpec  = &Spec{Name: "exec", Arity: 1, Flags: Write | Slow | Unqueued | NoScript, Summary: "Runs the queued commands as one."}
	watchSpec = &Spec{
		Name: "watch", Arity: -2, Flags: Unqueued | NoScript, Keys: allKeys, Run: markWatched,
		Syntax: "key [key ...]", Summary: "Makes the next EXEC fail if a key changes first.",
	}
)

func init() {
	register("transactions", multiSpec, execSpec, watchSpec,
		&Spec{Name: "discard", Arity: 1, Flags: Local | Unqueued | NoScript, Run: discard, Summary: "Drops a transaction."},
		&Spec{Name: "unwatch", Arity: 1, Flags: Local | NoScript, Run: unwatch, Summary: "Forgets all watched keys."},
	)
}

var (
	replyOK     = []byte("+OK\r\n")
	replyQueued = []byte("+QUEUED\r\n")
)

const (
	errQueueFull       = "ERR the transaction is too large: the limits are 100000 commands and 64 MB, and 1 GB for all connections"
	errTransactionLate = "ERR the transaction ran out of time (--script-timeout), so this command was not run"
	errTransactionFull = "ERR the transaction has changed more than 256 MB, so this command was not run"

	// What a transaction may add to its batch, with the undo. Only copying large values comes near it.
	maxTransactionWriteBytes = 4 * maxQueuedBytes

	// A transaction up to this long always runs whole, however slow the machine.
	commandsPerClockRead = 128

	// A transaction up to this size is not counted against the node's limit.
	uncountedQueueBytes = 4 << 10
	keptQueueBytes      = 32 << 10
)

// multiState is a connection's open transaction and watches.
type multiState struct {
	open, doomed, hasLocal bool
	watches                []Watch
	bytes                  int // of watches and queued commands
	takenBytes             int // of the last transaction taken

	// Queued commands are copied here. Several transactions can wait in one unit, so the memory is
	// reused only once all are answered.
	calls        []Call
	first        int // of the open transaction's calls
	words        [][]byte
	text         []byte
	transactions []Transaction
}

// plain reports whether EXEC can be one call among others: the session has no part to play in it.
func (m *multiState) plain() bool { return m.open && !m.doomed && !m.hasLocal }

func (m *multiState) recycle() {
	if m.open && m.first+len(m.transactions) > 0 { // let go of those before the open one
		m.calls, m.first = slices.Clone(m.calls[m.first:]), 0
		m.words, m.text, m.transactions = nil, nil, nil
	}
	if m.open || len(m.calls)+len(m.transactions) == 0 {
		return
	}
	if cap(m.text)+cap(m.words)*argOverheadBytes > keptQueueBytes {
		m.calls, m.words, m.text, m.transactions = nil, nil, nil, nil
	}
	m.calls, m.words, m.text, m.transactions = m.calls[:0], m.words[:0], m.text[:0], m.transactions[:0]
}

func (s *Session) begin() []byte {
	if s.multi.open {
		return encodeError("ERR MULTI calls can not be nested")
	}
	s.multi.open, s.multi.first = true, len(s.multi.calls)
	return replyOK
}

// reject answers a command that cannot run, which also dooms an open transaction.
func (s *Session) reject(args resp.Command, problem string) []byte {
	s.multi.doomed = s.multi.open
	if is(args[0], execSpec.Name) {
		s.dropTransaction()
		problem = "EXECABORT Transaction discarded because of: " + string(bytes.TrimPrefix([]byte(problem), []byte("ERR ")))
	}
	return encodeError(problem)
}

func (s *Session) queue(spec *Spec, args resp.Command) []byte {
	m := &s.multi
	if m.doomed {
		return replyQueued
	}
	if len(m.calls)-m.first == maxQueuedCommands || !s.reserve(args) {
		return s.reject(args, errQueueFull)
	}
	start := len(m.words)
	for _, arg := range args {
		if len(arg) > cap(m.text)-len(m.text) { // earlier words point into the old block, so it is not copied
			m.text = make([]byte, 0, max(len(arg), min(2*cap(m.text)+256, keptQueueBytes/2)))
		}
		m.text = append(m.text, arg...)
		m.words = append(m.words, slices.Clip(m.text[len(m.text)-len(arg):]))
	}
	m.calls = append(m.calls, Call{Spec: spec, Args: slices.Clip(m.words[start:]), DB: s.db})
	m.hasLocal = m.hasLocal || spec.Is(Local)
	return replyQueued
}

// reserve counts words against the connection's limit and the node's.
func (s *Session) reserve(words [][]byte) bool {
	size := s.multi.bytes
	for _, word := range words {
		size += len(word) + argOverheadBytes
	}
	if size > maxQueuedBytes || size > uncountedQueueBytes && s.frontend.queuedBytes.Load() > maxAllQueuedBytes {
		return false
	}
	s.setQueuedBytes(size)
	return true
}

func (s *Session) setQueuedBytes(size int) {
	if change := max(size, uncountedQueueBytes) - max(s.multi.bytes, uncountedQueueBytes); change != 0 {
		s.frontend.queuedBytes.Add(int64(change))
	}
	s.multi.bytes = size
}

// endTransaction closes the transaction and forgets the watches.
func (s *Session) endTransaction() {
	s.setQueuedBytes(0)
	s.multi.open, s.multi.doomed, s.multi.hasLocal, s.multi.watches = false, false, false, nil
}

// dropTransaction ends a transaction that will not reach the engine.
func (s *Session) dropTransaction() {
	if len(s.multi.watches) > 0 {
		s.runner.Unwatch()
	}
	s.endTransaction()
}

// takeTransaction makes the EXEC call. Queued Local commands run now, on this node.
func (s *Session) takeTransaction(out *resp.Writer) Call {
	m := &s.multi
	m.transactions = append(m.transactions, Transaction{Watches: m.watches, Calls: slices.Clip(m.calls[m.first:])})
	exec := Call{Spec: execSpec, Transaction: &m.transactions[len(m.transactions)-1], DB: s.db}
	m.takenBytes = m.bytes
	s.endTransaction()
	replyBytes := 0
	for i := range exec.Transaction.Calls {
		call := &exec.Transaction.Calls[i]
		if call.DB = s.db; call.Spec.Is(Local) {
			reply := resp.Writer{RESP3: out.RESP3}
			if replyBytes > MaxReplyBytes {
				reply.Error(errReplyTooLarge)
			} else {
				s.runLocal(call.Spec, call.Args, &reply)
			}
			*call, replyBytes = Call{Reply: reply.Buf}, replyBytes+len(reply.Buf)
		}
	}
	return exec
}

// exec is EXEC when it is not plain.
func (s *Session) exec(out *resp.Writer) {
	switch {
	case !s.multi.open:
		out.Error("ERR EXEC without MULTI")
	case s.multi.doomed:
		s.dropTransaction()
		out.Error("EXECABORT Transaction discarded because of previous errors.")
	default:
		start, db := len(out.Buf), s.db
		s.run([]Call{s.takeTransaction(out)}, out)
		if reply := out.Buf[start:]; reply[0] != '*' || reply[1] == '-' {
			s.db = db // a SELECT in a transaction that did not run
		}
	}
	s.multi.recycle()
}

// watch asks the engine for a mark, which the client does not see.
func (s *Session) watch(args resp.Command, out *resp.Writer) {
	if s.multi.open {
		out.Error("ERR WATCH inside MULTI is not allowed")
		return
	}
	if !s.reserve(args) {
		out.Error(errQueueFull)
		return
	}
	var reply resp.Writer
	if s.run([]Call{{Spec: watchSpec, Args: args, DB: s.db}}, &reply); reply.Buf[0] != '$' {
		out.Raw(reply.Buf)
		return
	}
	_, mark, _ := bytes.Cut(reply.Buf[:len(reply.Buf)-2], []byte("\r\n"))
	watch := Watch{DB: s.db, Mark: mark}
	for _, key := range args[1:] {
		watch.Keys = append(watch.Keys, bytes.Clone(key))
	}
	s.multi.watches = append(s.multi.watches, watch)
	out.OK()
}

func discard(c *Context) {
	if !c.Session.multi.open {
		c.Out.Error("ERR DISCARD without MULTI")
		return
	}
	c.Session.dropTransaction()
	c.Session.multi.recycle()
	c.Out.OK()
}

func unwatch(c *Context) {
	c.Session.dropTransaction()
	c.Out.OK()
}

func markWatched(c *Context) {
	var mark []byte
	for _, key := range c.Args[1:] {
		watch := c.Store.Watch(c.DB, key)
		mark = codec.AppendBool(codec.AppendUint(codec.AppendUint(mark, watch.Era), watch.Writes), watch.Existed)
	}
	c.Out.Bulk(mark)
}

// exec runs a transaction where the state is.
func (c *Context) exec(transaction *Transaction) {
	for _, watch := range transaction.Watches {
		mark := codec.NewReader(watch.Mark)
		for _, key := range watch.Keys {
			if c.Store.Changed(watch.DB, key, store.Watch{Era: mark.Uint(), Writes: mark.Uint(), Existed: mark.Bool()}) {
				c.Out.NullArray()
				return
			}
		}
	}
	c.Out.Array(len(transaction.Calls))
	c.Nested = true
	late, writeLimit := false, c.Store.OpenBytes()+maxTransactionWriteBytes
	for i := range transaction.Calls {
		if i > 0 && i%commandsPerClockRead == 0 {
			late = time.Now().After(c.Deadline)
		}
		switch call := &transaction.Calls[i]; {
		case call.Spec == nil:
			c.Out.Raw(call.Reply)
		case late:
			c.Out.Error(errTransactionLate)
		case c.Store.OpenBytes() > writeLimit:
			c.Out.Error(errTransactionFull)
		default:
			c.DB = call.DB
			c.invoke(call.Spec, call.Args)
		}
	}
	c.Nested = false
}
