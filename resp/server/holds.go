package server

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/resp"
)

// cutShort replaces a held reply at shutdown. Its code is one that clients do not resend on.
const cutShort = "-ERR the server shut down before the wait was over; the call stays charged\r\n"

// heldOverheadBytes is roughly what a held reply costs beyond its text.
const heldOverheadBytes = 64

// heldReply is a reply that waits for its time, with the replies between it and the next such.
type heldReply struct {
	due     time.Duration
	replies []byte
	length  int // of the held reply itself
}

// holds passes replies on in order, each no sooner than its hold allows.
type holds struct {
	conn  *Conn
	count atomic.Int32 // the queue's length

	mu      sync.Mutex
	next    io.Writer // never blocks; a failure ends the connection by itself
	queue   []heldReply
	bytes   int
	account account
	timer   *time.Timer
	starved bool          // the connection is waiting for room
	empty   chan struct{} // if not nil, to be closed when the queue empties
	stopped bool
}

func (h *holds) waiting() bool { return h.count.Load() > 0 }

func (h *holds) writeTo(next io.Writer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.next = next
}

// room is how many more replies may be held. After it returns 0, the reader is interrupted when
// that may have changed.
func (h *holds) room() int {
	limits := &h.conn.server.limits
	if !h.waiting() {
		return limits.holds
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.starved = len(h.queue) >= limits.holds || h.bytes >= limits.held; h.starved {
		return 0
	}
	return limits.holds - len(h.queue)
}

// send takes replies, of which those marked are to be held. It copies what it keeps.
func (h *holds) send(replies []byte, marks []resp.Hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopped {
		return
	}
	free := replies
	if len(marks) > 0 {
		free = replies[:marks[0].Offset]
	}
	if len(h.queue) > 0 {
		last := &h.queue[len(h.queue)-1]
		last.replies = append(last.replies, free...)
		h.bytes += len(free)
	} else if len(free) > 0 {
		_, _ = h.next.Write(free)
	}
	if len(marks) == 0 && len(h.queue) == 0 {
		return
	}

	now := h.conn.server.now()
	for i, mark := range marks {
		end := len(replies)
		if i+1 < len(marks) {
			end = marks[i+1].Offset
		}
		h.queue = append(h.queue, heldReply{now + mark.Wait, slices.Clone(replies[mark.Offset:end]), mark.Length})
		h.bytes += end - mark.Offset + heldOverheadBytes
	}
	h.releaseDue()
}

// release passes on the replies whose time has come, or all of them if the server is shutting down.
func (h *holds) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.queue) > 0 {
		h.releaseDue()
	}
}

func (h *holds) releaseDue() {
	now, draining := h.conn.server.now(), h.conn.server.draining.Load()
	var ready []byte
	for len(h.queue) > 0 && (h.queue[0].due <= now || draining) {
		first := h.queue[0]
		if first.due <= now {
			ready = append(ready, first.replies...)
		} else {
			ready = append(append(ready, cutShort...), first.replies[first.length:]...)
		}
		h.bytes -= len(first.replies) + heldOverheadBytes
		h.queue[0], h.queue = heldReply{}, h.queue[1:]
	}
	h.changed()
	if len(ready) > 0 {
		_, _ = h.next.Write(ready)
		if h.starved {
			h.starved = false
			h.conn.interrupt()
		}
	}
}

// changed brings the counts and the timer in line with the queue. The client that has most held is
// the first to be evicted.
func (h *holds) changed() {
	count := int32(len(h.queue))
	h.conn.server.holds.Add(int64(count - h.count.Swap(count)))
	h.account.set(h.bytes, -int64(h.bytes))
	if count > 0 {
		wait := h.queue[0].due - h.conn.server.now()
		if h.timer == nil {
			h.timer = time.AfterFunc(wait, h.release)
		} else {
			h.timer.Reset(wait)
		}
		return
	}
	if h.timer != nil {
		h.timer.Stop()
	}
	if h.empty != nil {
		close(h.empty)
	}
	h.queue, h.empty = nil, nil
}

// emptied returns a channel that is closed once nothing is held.
func (h *holds) emptied() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	empty := make(chan struct{})
	if len(h.queue) == 0 {
		close(empty)
	} else {
		h.empty = empty
	}
	return empty
}

// stop drops what is held, and all that is sent later.
func (h *holds) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
	if len(h.queue) > 0 {
		h.queue, h.bytes = nil, 0
		h.changed()
	}
}
