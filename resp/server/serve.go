package server

import (
	"errors"
	"log/slog"
	"sync"

	"sluice/resp"
)

const errBacklog resp.ProtocolError = "too many commands are waiting behind held replies"

// ReplyMode says which replies a client wants.
type ReplyMode uint8

// The modes of CLIENT REPLY.
const (
	SendReplies ReplyMode = iota
	DropReplies
	SkipNextReply
	skippingReply
)

// SetReplyMode applies from this call of Serve on, which must answer one command. Only Serve calls it.
func (c *Conn) SetReplyMode(mode ReplyMode) {
	if mode != SkipNextReply || c.replyMode != DropReplies {
		c.replyMode = mode
	}
}

// workspace is the memory that a connection borrows while it has commands to answer.
type workspace struct {
	batch   resp.Batch
	replies []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// serveInput answers the whole commands that have been read, and reports whether to read on.
func (c *Conn) serveInput() bool {
	work := workspaces.Get().(*workspace)
	c.out.Buf = work.replies
	// Reading the flag first ensures that a shutdown finds no hold that keeps commands waiting.
	draining := c.server.draining.Load()
	if draining {
		c.holds.release()
	}
	for !c.closing && !c.killed.Load() && c.serveBatch(&work.batch) {
	}
	work.batch.Reset()
	work.replies, c.out.Buf = c.out.Buf, nil
	if cap(work.replies) > keptReplyBytes {
		work.replies = nil
	}
	workspaces.Put(work)
	c.input.settle()
	return !c.closing && !c.killed.Load() && !draining
}

// serveBatch answers some commands, and reports whether there may be more.
func (c *Conn) serveBatch(batch *resp.Batch) bool {
	unread := c.input.unread()
	if len(unread) == 0 {
		return false
	}
	// Any command may be held, so no more are run than there is room to hold.
	used, err := c.framer.Frame(unread, batch, min(maxBatchCommands, c.holds.room()))
	if used == 0 && len(unread) >= c.server.limits.unparsed {
		err = errBacklog
	}
	if err != nil {
		c.fail(err)
		return false
	}
	c.input.consume(used)

	session := *c.session.Load()
	for commands := batch.Commands; len(commands) > 0 && !c.closing && !c.killed.Load(); {
		commands = commands[c.answer(session, commands):]
		c.pace()
	}
	return used > 0
}

// answer gives the session one turn, and sends its replies.
func (c *Conn) answer(session Session, commands []resp.Command) int {
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.replyMode == SkipNextReply {
		c.replyMode, commands = skippingReply, commands[:1]
	}
	answered := session.Serve(commands, &c.out)
	c.server.commands[c.id%uint64(len(c.server.commands))].Add(uint64(answered))
	if c.replyMode != SendReplies {
		c.out.Reset()
		if c.replyMode == skippingReply {
			c.replyMode = SendReplies
		}
	}
	c.server.turnstile.pass(c.send)
	return answered
}

func (c *Conn) send() {
	c.holds.send(c.out.Buf, c.out.Holds)
	c.out.Reset()
}

// fail ends the connection over input that cannot be served.
func (c *Conn) fail(err error) {
	c.closing = true
	if errors.Is(err, resp.ErrHTTP) {
		c.server.warn("dropped an HTTP request to the Redis port", slog.Any("client", c.RemoteAddr()))
		return
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	c.out.Error(err.Error())
	c.send()
}

// pace keeps the connection from running far ahead of a client that reads. One that does not may
// be writing a long pipeline first, so it is served up to the limit.
func (c *Conn) pace() {
	if c.outbox.size() <= pacedBytes || c.outbox.await(pacedBytes, pacingPatience) {
		return
	}
	if !c.outbox.await(c.server.limits.unsent, c.server.limits.stall) {
		c.evict("it does not read its replies")
	}
}
