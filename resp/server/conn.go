package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"sluice/resp"
)

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// socket is a TCP or Unix connection.
type socket interface {
	halfCloser
	syscall.Conn
}

// Conn is a client's connection. Its methods may be called from any goroutine, except where noted.
//
// Replies go from the session through holds, then TLS if it is on, to the outbox. None of those
// blocks, so the connection's goroutine is always free to read.
type Conn struct {
	server *Server
	socket socket
	raw    syscall.RawConn
	id     uint64
	opened time.Duration

	// These belong to the connection's goroutine.
	input     input
	framer    resp.Framer
	out       resp.Writer
	closing   bool
	replyMode ReplyMode
	secure    *tls.Conn
	transport *tlsTransport

	// turn is held from a call of Serve until its replies are on their way, to keep pushes behind them.
	turn   sync.Mutex
	pushes pushes
	holds  holds
	outbox outbox

	session    atomic.Pointer[Session]
	lastActive atomic.Int64

	deadlineMu  sync.Mutex
	interrupted bool // the reader has yet to act on an interrupt
	detached    bool // interrupts no longer apply
	killed      atomic.Bool
	dead        chan struct{} // closed by Kill
}

func newConn(server *Server, accepted net.Conn) (*Conn, error) {
	sock, ok := accepted.(socket)
	if !ok {
		return nil, fmt.Errorf("%T is not a TCP or Unix connection", accepted)
	}
	raw, err := sock.SyscallConn()
	if err != nil {
		return nil, err
	}
	c := &Conn{server: server, socket: sock, raw: raw, opened: server.now(), dead: make(chan struct{})}
	c.lastActive.Store(int64(c.opened))
	c.input.account = account{budget: &server.unparsed, conn: c}
	c.holds = holds{conn: c, next: &c.outbox, account: account{budget: &server.held, conn: c}}
	c.outbox = outbox{conn: c, account: account{budget: &server.unsent, conn: c}}
	// The descriptor stays valid, since only close closes the socket, after stopping the outbox.
	return c, raw.Control(func(fd uintptr) { c.outbox.fd = fd })
}

// ID is unique among the server's connections, and grows with each.
func (c *Conn) ID() uint64 { return c.id }

// RemoteAddr is the client's address.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// LocalAddr is the address at which the client reached the server.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

// Age is the time since the client connected.
func (c *Conn) Age() time.Duration { return c.server.now() - c.opened }

// Idle is the time since the client last sent anything.
func (c *Conn) Idle() time.Duration { return c.server.now() - time.Duration(c.lastActive.Load()) }

// Server is the server that accepted the connection.
func (c *Conn) Server() *Server { return c.server }

// Session is what the Backend opened for the connection, or nil while the client has sent nothing.
func (c *Conn) Session() Session {
	if session := c.session.Load(); session != nil {
		return *session
	}
	return nil
}

// SetAuthenticated raises the limits on a command's size to their full values, or lowers them
// again. A connection starts with the low ones. Only Open and Serve call it.
func (c *Conn) SetAuthenticated(authenticated bool) { c.framer.Authenticated = authenticated }

// CloseAfterReplies ends the connection once what has been answered is sent. Only Serve calls it.
func (c *Conn) CloseAfterReplies() { c.closing = true }

// Kill ends the connection and drops its unsent replies. It does not wait.
func (c *Conn) Kill() { c.kill() }

// kill reports whether this call was the one that ended the connection.
func (c *Conn) kill() bool {
	if c.killed.Swap(true) {
		return false
	}
	close(c.dead)
	c.interrupt()
	return true
}

func (c *Conn) evict(reason string) {
	if c.kill() {
		c.server.evicted.Add(1)
		c.server.warn("disconnected a client", slog.Any("client", c.RemoteAddr()), slog.String("reason", reason))
	}
}

// drain makes the connection answer what it has read, and close.
func (c *Conn) drain() {
	c.holds.release()
	c.interrupt()
}

// interrupt makes the current or next read fail with a timeout, so that the reader looks around.
func (c *Conn) interrupt() {
	c.deadlineMu.Lock()
	defer c.deadlineMu.Unlock()
	if !c.detached {
		c.interrupted = true
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// setReadDeadline sets a deadline, unless that would lose an interrupt.
func (c *Conn) setReadDeadline(deadline time.Time) {
	c.deadlineMu.Lock()
	defer c.deadlineMu.Unlock()
	if !c.interrupted {
		_ = c.socket.SetReadDeadline(deadline)
	}
}

// resumeReading clears any interrupt and deadline. The caller then looks for the interrupt's cause.
func (c *Conn) resumeReading() {
	c.deadlineMu.Lock()
	defer c.deadlineMu.Unlock()
	c.interrupted = false
	_ = c.socket.SetReadDeadline(time.Time{})
}

// disown frees the socket from interrupts, and reports whether the connection is still alive.
func (c *Conn) disown() bool {
	c.deadlineMu.Lock()
	c.detached = true
	c.deadlineMu.Unlock()
	c.resumeReading()
	return !c.killed.Load()
}

// run serves the client to the end. read feeds the connection until it fails or is to stop.
func (c *Conn) run(read func() error) {
	session := c.server.config.Backend.Open(c)
	c.session.Store(&session)
	for isTimeout(read()) {
		c.resumeReading()
		if !c.serveInput() {
			break
		}
	}
	session.Close()
	c.input.discard()
	if c.disown() {
		c.finish()
	}
}

// finish delivers the remaining replies. Meanwhile it discards input: the client may read nothing
// until it has written everything, and closing with input unread would reset the connection.
func (c *Conn) finish() {
	heard, left := make(signal, 1), make(chan struct{})
	go func() {
		defer close(left)
		_, _ = io.Copy(heard, struct{ io.Reader }{c.socket})
	}()

	select {
	case <-c.holds.emptied():
	case <-left:
	case <-c.dead:
	}
	c.turn.Lock() // so as not to cut a pushed message short
	c.holds.stop()
	c.turn.Unlock()
	if c.secure != nil {
		_ = c.secure.CloseWrite()
	}
	if !c.outbox.await(0, c.server.limits.stall) {
		return
	}
	_ = c.socket.CloseWrite()

	for limit := time.After(lingerLimit); ; {
		select {
		case <-heard:
			continue
		case <-time.After(lingerQuiet):
		case <-limit:
		case <-left:
		case <-c.dead:
		}
		return
	}
}

func (c *Conn) close() {
	c.Kill()
	c.holds.stop()
	c.outbox.stop()
	_ = c.socket.Close()
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// signal wakes one waiter, now or when it next waits. As a writer it discards what it is given.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) Write(data []byte) (int, error) {
	s.raise()
	return len(data), nil
}
