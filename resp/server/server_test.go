package server

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

func TestCommandsBeforeAMalformedFrameAreAnswered(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	other := s.dial().send("a\r\n").expect("+a\r\n")
	// What follows the fault would reset the connection if it were left unread.
	s.dial().send("a\r\n" + encode("b") + "*1\r\n$-2\r\n" + strings.Repeat("x", 8<<20)).
		expect("+a\r\n+b\r\n-ERR Protocol error: invalid bulk length\r\n").expectEnd()
	other.send("b\r\n").expect("+b\r\n")
}

func TestNothingRunsAfterQuitOrHTTP(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	s.dial().send("a\r\nQUIT\r\nb\r\n").expect("+a\r\n+OK\r\n").expectEnd()
	s.dial().send("POST / HTTP/1.1\r\n\r\nb\r\n").expectEnd()
	if got := s.Stats().Commands; got != 2 {
		t.Errorf("%d commands ran, want 2", got)
	}
}

func TestLargeCommandsNeedAuthentication(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	large := encode("LEN", strings.Repeat("x", 16<<20))
	s.dial().send(large[:100]).expect("-ERR Protocol error: unauthenticated bulk length\r\n").expectEnd()
	s.dial().send("AUTH\r\n" + large + "*1").expect("+OK\r\n:16777216\r\n")
	eventually(t, "the buffer shrinks", func() bool { return s.unparsed.total() <= scrapBytes })
}

func TestAFINThatComesWithDataIsNoticed(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	c := s.dial()
	for range 2 * busyAfterReads {
		c.send("a\r\n").expect("+a\r\n")
	}
	c.send("GATE\r\n")
	eventually(t, "the session is busy", func() bool { return s.served.Load() > 2*busyAfterReads })
	must(t, c.send("b\r\n").CloseWrite())
	close(s.gate)
	c.expect("+OK\r\n+b\r\n").expectEnd()
}

func echoPeer(conn net.Conn) {
	_, _ = io.Copy(conn, conn)
	_ = conn.Close()
}

func (s *testServer) expectPeersWelcome() {
	s.t.Helper()
	s.dial().send("\xffhello").expect("hello")
}

func TestAFullServerTakesOnlyPeers(t *testing.T) {
	s := start(t, Config{MaxClients: 1, Peer: echoPeer}, defaultLimits)
	s.expectPeersWelcome()
	first := s.dial().send("a\r\n").expect("+a\r\n")
	s.dial().send("a\r\n").expect("-" + errFull + "\r\n").expectEnd()
	s.expectPeersWelcome()
	must(t, first.Close())
	eventually(t, "the client is gone", func() bool { return s.Stats().Clients == 0 })
	s.dial().send("a\r\n").expect("+a\r\n")
	if stats := s.Stats(); stats.Accepted != 2 || stats.Rejected != 1 {
		t.Errorf("got %+v, want 2 accepted and 1 rejected", stats)
	}
}

func TestShutdownAnswersWhatWasRead(t *testing.T) {
	s := start(t, Config{Peer: echoPeer}, defaultLimits)
	silent, idle := s.dial(), s.dial().send("a\r\n").expect("+a\r\n")
	held := s.dial().send("a\r\nHOLD 60000\r\nb\r\nQUIT\r\n").expect("+a\r\n")
	busy := s.dial().send("GATE\r\nHOLD 60000\r\nc\r\n*1\r\n")
	eventually(t, "the session is busy", func() bool { return s.served.Load() == 6 })
	done := make(chan error, 1)
	go func() { done <- s.shutdown() }()

	silent.expectEnd()
	idle.expectEnd()
	held.expect(cutShort + "+b\r\n+OK\r\n").expectEnd()
	s.dial().send("a\r\n").expect("-" + errShuttingDown + "\r\n").expectEnd()
	s.expectPeersWelcome()
	close(s.gate)
	busy.expect("+OK\r\n" + cutShort + "+c\r\n").expectEnd()
	must(t, <-done)
}

func TestShutdownEndsWithItsContext(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	defer close(s.gate)
	s.dial().send("GATE\r\n")
	eventually(t, "the session is busy", func() bool { return s.served.Load() == 1 })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestKillEndsOneConnection(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	victim, other := s.dial().send("a\r\n").expect("+a\r\n"), s.dial()
	conn := s.Conns()[0]
	if conn.RemoteAddr().String() != victim.LocalAddr().String() {
		t.Fatalf("the oldest connection is from %v, want %v", conn.RemoteAddr(), victim.LocalAddr())
	}
	conn.Kill()
	victim.expectEnd()
	other.send("b\r\n").expect("+b\r\n")
}

func TestPushesKeepTheirPlace(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	c := s.dial().send("PUSH\r\n").expect("+OK\r\n+pushed\r\n")
	c.send("PUSH\r\nTAKE\r\n").expect("+OK\r\n+pushed\r\n+OK\r\n")
	var all strings.Builder
	for _, size := range []int{1, 2, 3 * chunkBytes, 3, chunkBytes - 20, 40, 5} {
		all.WriteString(filled(size))
		s.Conns()[0].Push([]byte(filled(size)))
	}
	c.expect(all.String())
}
