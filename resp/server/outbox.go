package server

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// outbox writes to the socket without ever blocking. What the socket will not take at once is kept,
// and sent by a goroutine that lives only while there is some.
type outbox struct {
	conn  *Conn
	fd    uintptr
	bytes atomic.Int64 // kept or being sent; the goroutine runs while there are any

	mu       sync.Mutex
	chunks   [][]byte
	moved    time.Duration // when the client last took anything
	progress signal
	account  account
	stopped  bool
}

func (o *outbox) size() int { return int(o.bytes.Load()) }

func (o *outbox) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stopped {
		return 0, net.ErrClosed
	}
	rest := data
	if o.size() == 0 {
		// After an error, the goroutine's write meets it again.
		n, _ := writeNow(o.fd, data)
		if n == len(data) {
			return n, nil
		}
		rest = data[max(n, 0):]
		o.moved = o.conn.server.now()
		go o.flush()
	}
	o.keep(rest)
	return len(data), nil
}

func (o *outbox) keep(data []byte) {
	o.resize(len(data))
	for len(data) > 0 {
		if len(o.chunks) == 0 || len(o.chunks[len(o.chunks)-1]) == chunkBytes {
			o.chunks = append(o.chunks, nil)
		}
		last := &o.chunks[len(o.chunks)-1]
		n := min(len(data), chunkBytes-len(*last))
		if *last == nil && len(o.chunks) > 1 {
			*last = make([]byte, 0, chunkBytes)
		}
		*last, data = append(*last, data[:n]...), data[n:]
	}
}

// resize accounts for a change in size. The client that has gone longest without taking a reply is
// the first to be evicted.
func (o *outbox) resize(change int) { o.account.set(int(o.bytes.Add(int64(change))), int64(o.moved)) }

func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.chunks) > 0 {
		chunk := o.chunks[0]
		o.chunks[0], o.chunks = nil, o.chunks[1:]
		o.mu.Unlock()
		_, err := o.conn.socket.Write(chunk)
		o.mu.Lock()
		if err != nil || o.stopped {
			o.conn.Kill()
			return
		}
		o.moved = o.conn.server.now()
		o.resize(-len(chunk))
		o.progress.raise()
	}
	o.chunks = nil
}

// await waits until at most size bytes are unsent. It gives up, and reports false, when the
// connection is killed or the client has taken nothing for as long as patience.
func (o *outbox) await(size int, patience time.Duration) bool {
	for {
		o.mu.Lock()
		if o.progress == nil {
			o.progress = make(signal, 1)
		}
		if o.conn.server.draining.Load() {
			patience = min(patience, shutdownPatience)
		}
		done, left := o.size() <= size, o.moved+patience-o.conn.server.now()
		o.mu.Unlock()
		if done || left <= 0 {
			return done
		}
		select {
		case <-o.progress:
		case <-time.After(min(left, shutdownPatience)):
		case <-o.conn.dead:
			return false
		}
	}
}

// stop drops what is unsent. The descriptor is not used afterwards.
func (o *outbox) stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stopped, o.chunks = true, nil
	if size := o.size(); size > 0 {
		o.resize(-size)
	}
}
