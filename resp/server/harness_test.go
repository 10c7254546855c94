package server

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/resp"
)

const testTimeout = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testBackend has one command for each thing that a session can ask of the server.
type testBackend struct {
	open, served atomic.Int64
	gate         chan struct{} // GATE waits for it
}

type testSession struct {
	backend *testBackend
	conn    *Conn
}

func (b *testBackend) Open(conn *Conn) Session {
	b.open.Add(1)
	return &testSession{b, conn}
}

func (s *testSession) Close() { s.backend.open.Add(-1) }

func (s *testSession) Serve(commands []resp.Command, out *resp.Writer) int {
	for i, command := range commands {
		s.backend.served.Add(1)
		last := command[len(command)-1]
		n, _ := resp.ParseInt(last)
		switch string(command[0]) {
		case "AUTH":
			s.conn.SetAuthenticated(true)
			out.OK()
		case "QUIT":
			s.conn.CloseAfterReplies()
			out.OK()
			return i + 1
		case "HOLD":
			start := len(out.Buf)
			out.Int(n)
			out.HoldFrom(start, time.Duration(n)*time.Millisecond)
		case "FILL":
			out.Bulk(make([]byte, n))
			return i + 1
		case "LEN":
			out.Int(int64(len(last)))
		case "PUSH":
			s.conn.Push([]byte("+pushed\r\n"))
			out.OK()
		case "TAKE":
			s.conn.TakePushes(out)
			out.OK()
		case "GATE":
			<-s.backend.gate
			out.OK()
		default:
			out.Status(string(last))
		}
	}
	return len(commands)
}

type testServer struct {
	*Server
	*testBackend
	t    *testing.T
	addr string
}

func start(t *testing.T, config Config, limits limits) *testServer {
	t.Helper()
	backend := &testBackend{gate: make(chan struct{})}
	config.Backend, config.Logger = backend, slog.New(slog.DiscardHandler)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	s := &testServer{newServer(config, limits), backend, t, listener.Addr().String()}
	served := make(chan error, 1)
	go func() { served <- s.Serve(listener) }()
	t.Cleanup(func() {
		must(t, s.shutdown())
		must(t, <-served)
		if kept := s.unsent.total() + s.unparsed.total() + s.held.total(); kept != 0 || s.open.Load() != 0 {
			t.Errorf("%d bytes and %d sessions outlive the server", kept, s.open.Load())
		}
	})
	return s
}

func (s *testServer) shutdown() error {
	ctx, cancel := context.WithTimeout(context.Background(), testTimeout)
	defer cancel()
	return s.Shutdown(ctx)
}

func (b *budget) total() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

type client struct {
	halfCloser
	t      *testing.T
	reader *bufio.Reader
}

func (s *testServer) dial() *client {
	s.t.Helper()
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.addr)
	must(s.t, err)
	must(s.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	s.t.Cleanup(func() { _ = conn.Close() })
	return &client{conn.(*net.TCPConn), s.t, bufio.NewReaderSize(conn, 16)}
}

func (c *client) send(text string) *client {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	must(c.t, err)
	return c
}

func (c *client) expect(want string) *client {
	c.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c.reader, got); err != nil || string(got) != want {
		c.t.Fatalf("got %.200q (%d bytes, %v), want %.200q (%d bytes)", got[:n], n, err, want, len(want))
	}
	return c
}

func (c *client) expectEnd() {
	c.t.Helper()
	if rest, err := io.ReadAll(c.reader); err != nil || len(rest) > 0 {
		c.t.Fatalf("got %.200q and %v, want a clean end", rest, err)
	}
}

func encode(words ...string) string {
	var out resp.Writer
	out.Strings(words...)
	return string(out.Buf)
}

func filled(n int) string { return strings.TrimPrefix(encode(string(make([]byte, n))), "*1\r\n") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw that %s", what)
		}
	}
}
