package server

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"time"

	"sluice/resp"
)

// tlsHandshake is the first byte that a TLS client sends.
const tlsHandshake = 0x16

const (
	errFull         = "ERR max number of clients reached"
	errShuttingDown = "TRYAGAIN the server is shutting down"
	errNeedsTLS     = "ERR this server accepts only TLS connections"
	errHasNoTLS     = "ERR this server does not use TLS"
	errHasNoPeers   = "ERR this server is not part of a cluster"
)

// admit starts a new connection's goroutine. It counts as a client until its first byte says otherwise.
func (s *Server) admit(accepted net.Conn) {
	conn, err := newConn(s, accepted)
	if err != nil {
		s.warn("cannot use a connection", slog.Any("error", err))
		_ = accepted.Close()
		return
	}
	if s.register(conn) {
		go s.greet(conn)
		return
	}
	select {
	case s.uninvited <- struct{}{}:
		go s.turnAway(conn.socket)
	default:
		s.rejected.Add(1)
		_ = accepted.Close()
	}
}

// greet tells a peer from a client, and serves the client.
func (s *Server) greet(conn *Conn) {
	first, err := readByte(conn.socket)
	if err == nil && first == PeerMarker && s.config.Peer != nil && conn.disown() {
		s.unregister(conn)
		s.config.Peer(conn.socket)
		return
	}
	defer s.unregister(conn)
	defer conn.close()
	s.accepted.Add(1)
	switch {
	case err != nil:
	case first == PeerMarker:
		refuse(conn.socket, errHasNoPeers)
	case s.config.TLS == nil && first == tlsHandshake:
		refuse(conn.socket, errHasNoTLS)
	case s.config.TLS == nil:
		s.turnstile.pass(func() { conn.input.add(first) })
		conn.run(conn.readPlain)
	case first != tlsHandshake:
		refuse(conn.socket, errNeedsTLS)
	default:
		if err := conn.startTLS(); err != nil {
			s.warn("TLS handshake failed", slog.Any("client", conn.RemoteAddr()), slog.Any("error", err))
			return
		}
		conn.run(conn.readTLS)
	}
}

// turnAway lets in a peer, and tells a client why it is not taken.
func (s *Server) turnAway(sock socket) {
	_ = sock.SetDeadline(time.Now().Add(uninvitedTimeout))
	first, err := readByte(sock)
	if err == nil && first == PeerMarker && s.config.Peer != nil {
		<-s.uninvited
		_ = sock.SetDeadline(time.Time{})
		s.config.Peer(sock)
		return
	}
	s.rejected.Add(1)
	reason := errShuttingDown
	if !s.draining.Load() {
		reason = errFull
		s.warn("turned a client away", slog.Int("max_clients", s.config.MaxClients))
	}
	if first == tlsHandshake && s.config.TLS != nil {
		secure := tls.Server(&tlsTransport{Conn: sock, out: sock}, s.config.TLS)
		if secure.HandshakeContext(context.Background()) == nil {
			refuse(secure, reason)
		}
	} else {
		refuse(sock, reason)
	}
	_ = sock.Close()
	<-s.uninvited
}

func readByte(from io.Reader) (byte, error) {
	var one [1]byte
	_, err := io.ReadFull(from, one[:])
	return one[0], err
}

// refuse sends an error, then reads for a moment: closing with input unread would reset the
// connection, and the client might never see the error.
func refuse(client halfCloser, reason string) {
	var out resp.Writer
	out.Error(reason)
	_ = client.SetDeadline(time.Now().Add(lingerQuiet))
	_, _ = client.Write(out.Buf)
	_ = client.CloseWrite()
	_, _ = io.Copy(io.Discard, client)
}
