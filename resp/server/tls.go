package server

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"os"
	"time"
)

// tlsTransport is what TLS runs over: a socket whose first byte has been read.
type tlsTransport struct {
	net.Conn
	out      io.Writer
	replayed bool // the first byte has been given back
	paused   bool // reads time out at once, so that TLS yields only what it has buffered
}

func (t *tlsTransport) Read(buf []byte) (int, error) {
	switch {
	case t.paused:
		return 0, os.ErrDeadlineExceeded
	case t.replayed:
		return t.Conn.Read(buf)
	}
	t.replayed = true
	return copy(buf, []byte{tlsHandshake}), nil
}

func (t *tlsTransport) Write(data []byte) (int, error) { return t.out.Write(data) }

// SetWriteDeadline does nothing: TLS sets one as it closes, which would cut the outbox short.
func (t *tlsTransport) SetWriteDeadline(time.Time) error { return nil }

func (c *Conn) startTLS() error {
	c.transport = &tlsTransport{Conn: c.socket, out: &c.outbox}
	c.secure = tls.Server(c.transport, c.server.config.TLS)
	c.holds.writeTo(c.secure)
	c.setReadDeadline(time.Now().Add(handshakeTimeout))
	defer c.setReadDeadline(time.Time{})
	return c.secure.HandshakeContext(context.Background())
}

// readTLS serves a connection with TLS until reading fails or the connection is to stop.
func (c *Conn) readTLS() error {
	// Waiting for a single byte lets an idle connection do without a buffer.
	first := make([]byte, 1)
	for {
		n, err := c.secure.Read(first)
		if n > 0 {
			c.transport.paused = true
			c.server.turnstile.pass(func() {
				c.input.add(first[0])
				for n > 0 {
					n, _ = c.secure.Read(c.input.room()) // a lasting error comes again
					c.input.filled(n)
				}
			})
			c.transport.paused = false
			if !c.serveInput() {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
}
