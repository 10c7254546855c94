package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

// tapped keeps everything that crosses a connection.
type tapped struct {
	net.Conn
	sent, received bytes.Buffer
}

func (c *tapped) Read(p []byte) (int, error)  { return io.TeeReader(c.Conn, &c.received).Read(p) }
func (c *tapped) Write(p []byte) (int, error) { return io.MultiWriter(&c.sent, c.Conn).Write(p) }

// answering returns the caller's end of a connection to a callee, and the callee's result.
func answering(t *testing.T, secret string, admit func(Hello) error) (net.Conn, <-chan error) {
	near, far := net.Pipe()
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	result := make(chan error, 1)
	go func() {
		_, err := far.Read(make([]byte, 1))
		if err == nil {
			_, _, err = (&Credentials{Secret: secret}).Accept(far, admit)
		}
		result <- err
	}()
	return near, result
}

func connect(conn net.Conn, secret string) error {
	caller := Credentials{Secret: secret, Dial: func(context.Context, string) (net.Conn, error) { return conn, nil }}
	_, err := caller.Connect(context.Background(), "node:1", Hello{Purpose: Raft, Cluster: "c", To: "n"})
	return err
}

func admitAll(Hello) error { return nil }

func TestSecretIsProvedButNeverSentOrReplayed(t *testing.T) {
	conn, accepted := answering(t, "opensesame", admitAll)
	tap := &tapped{Conn: conn}
	if err := errors.Join(connect(tap, "opensesame"), <-accepted); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(tap.sent.String()+tap.received.String(), "opensesame") {
		t.Error("the secret was sent")
	}

	conn, accepted = answering(t, "opensesame", admitAll)
	go func() { _, _ = io.Copy(io.Discard, conn) }()
	_, _ = conn.Write(tap.sent.Bytes())
	if err := <-accepted; !errors.Is(err, errSecret) {
		t.Errorf("a replayed handshake gives %v", err)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, test := range []struct {
		secret, cause string
		admit         func(Hello) error
	}{
		{"wrong", "secrets differ", admitAll},
		{"", "secrets differ", admitAll},
		{"right", "not n of c", func(h Hello) error { return errors.New("not " + h.To + " of " + h.Cluster) }},
	} {
		conn, accepted := answering(t, "right", test.admit)
		err := connect(conn, test.secret)
		if _, refused := errors.AsType[*RefusedError](err); !refused || !strings.Contains(err.Error(), test.cause) || <-accepted == nil {
			t.Errorf("want a refusal about %q, got %v", test.cause, err)
		}
	}
}

func TestCalleeMustProveTheSecretToo(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		_, _ = io.ReadFull(far, make([]byte, 3))
		_, _ = far.Write([]byte{speaksPlain})
		_, _ = ReadJSON[Hello](far, maxHandshakeBytes)
		echoed, _ := exchange(far, proof{Nonce: "n"})
		_ = WriteJSON(far, echoed)
	}()
	if err := connect(near, "right"); !errors.Is(err, errSecret) {
		t.Errorf("a callee that echoes the proof gives %v", err)
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte("\x02\x00\x00\x00hi"))
	f.Add([]byte("\xff\xff\xff\x0fshort"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if frame, err := ReadFrame(bytes.NewReader(data), nil, 1<<30); err == nil && !bytes.HasPrefix(data[lengthBytes:], frame) {
			t.Errorf("read %q from %q", frame, data)
		}
	})
}
