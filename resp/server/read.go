package server

import (
	"errors"
	"io"
	"runtime"
	"syscall"
	"time"
)

// Go reads a socket until it would block before it waits, which is a third system call for each
// round trip. A short read already shows that the socket is empty, so a busy connection waits at
// once. That misses one thing, a FIN that came with the data; the read after recheckAfter finds it.
const (
	busyAfterReads = 8
	recheckAfter   = 500 * time.Millisecond
)

// readPlain serves a connection without TLS until reading fails or the connection is to stop.
func (c *Conn) readPlain() error {
	var failure error
	reads := 0
	err := c.raw.Read(func(fd uintptr) (done bool) {
		for {
			var room []byte
			var n int
			var err error
			c.server.turnstile.pass(func() {
				room = c.input.room()
				n, err = readNow(fd, room)
			})
			switch {
			case n > 0:
				c.input.filled(n)
			case err == nil:
				failure = io.EOF
			case errors.Is(err, syscall.EINTR):
				continue
			case !errors.Is(err, syscall.EAGAIN):
				failure = err
			}
			if !c.serveInput() || failure != nil {
				return true
			}
			if n <= 0 {
				return false
			}
			if reads++; reads == busyAfterReads {
				c.setReadDeadline(time.Now().Add(recheckAfter))
			}
			if n == len(room) {
				runtime.Gosched() // a flood must not keep others from the processor
			} else if reads >= busyAfterReads && !c.holds.waiting() {
				return false
			}
		}
	})
	if err != nil {
		return err
	}
	return failure
}
