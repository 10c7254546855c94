package server

import (
	"sync"

	"sluice/resp"
)

const slowSubscriber = "it does not keep up with its messages"

// pushes are messages that wait for the connection's turn.
type pushes struct {
	mu       sync.Mutex
	messages [][]byte
	bytes    int
	flushing bool
}

// Push sends an encoded message, whole or in parts, that answers no command. It does not block or
// copy, so the caller must leave the bytes unchanged. A message pushed during Serve follows the
// replies of that call. A client that falls too far behind is disconnected.
func (c *Conn) Push(parts ...[]byte) {
	p := &c.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.killed.Load() {
		return
	}
	if p.bytes+c.outbox.size() > c.server.limits.unsent {
		c.evict(slowSubscriber)
		return
	}
	for _, part := range parts {
		p.messages = append(p.messages, part)
		p.bytes += len(part)
	}
	if !p.flushing {
		p.flushing = true
		go c.flushPushes()
	}
}

// TakePushes moves the messages that are waiting into out, so that they precede the next reply, as
// the last messages of a subscription must precede word of its end. Only Serve calls it.
func (c *Conn) TakePushes(out *resp.Writer) {
	for _, message := range c.pushes.take(false) {
		out.Raw(message)
	}
}

// take removes the waiting messages. If the flusher asks and there are none, it must end.
func (p *pushes) take(flusher bool) [][]byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	messages := p.messages
	p.messages, p.bytes = nil, 0
	if flusher && len(messages) == 0 {
		p.flushing = false
	}
	return messages
}

func (c *Conn) flushPushes() {
	for more := true; more; {
		c.turn.Lock()
		messages := c.pushes.take(true)
		c.sendJoined(messages)
		c.turn.Unlock()
		more = len(messages) > 0
	}
}

// sendJoined sends small messages together, and large ones without a copy.
func (c *Conn) sendJoined(messages [][]byte) {
	var joined []byte
	for _, message := range messages {
		if len(joined)+len(message) <= chunkBytes {
			joined = append(joined, message...)
			continue
		}
		c.holds.send(joined, nil)
		c.holds.send(message, nil)
		joined = joined[:0]
	}
	c.holds.send(joined, nil)
}
