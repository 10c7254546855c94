// Package peer connects nodes to each other, and operators' commands to nodes, on the clients' port.
package peer

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"sluice/resp/server"
)

const (
	protocolVersion   = 1
	handshakeTimeout  = 2 * time.Second
	maxHandshakeBytes = 4 << 10

	// Each side first says which of these it speaks, so that a mismatch has a clear error.
	speaksPlain = 'p'
	speaksTLS   = 't'
)

// Purpose says what a connection will carry.
type Purpose string

// The purposes of a connection.
const (
	Control Purpose = "control"
	Raft    Purpose = "raft"
	Forward Purpose = "forward"
)

// Hello opens a connection.
type Hello struct {
	Version int
	Purpose Purpose
	Cluster string `json:",omitempty"`
	To      string `json:",omitempty"` // the node id that the caller expects here
	Nonce   string
}

// proof is each later message of the handshake. The callee sends a nonce, the caller proves the
// secret, and only then does the callee, so a stranger gets nothing to guess against.
type proof struct {
	Nonce   string `json:",omitempty"`
	MAC     []byte `json:",omitempty"`
	Refusal string `json:",omitempty"`
}

// RefusedError means that the other side answered, and that trying again will not help.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

var (
	errSecret = &RefusedError{"the cluster secrets differ (a node that has none uses its password)"}
	errTLS    = &RefusedError{"one side uses TLS and the other does not"}
)

// Credentials are what both ends of a connection need.
type Credentials struct {
	Secret string
	TLS    *tls.Config // for both directions; nil for none
	// Dial, if set, replaces a plain TCP dial.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

func (c *Credentials) speaks() byte {
	if c.TLS != nil {
		return speaksTLS
	}
	return speaksPlain
}

// mac binds a role to this handshake, and to this TLS session so that it cannot be relayed.
func (c *Credentials) mac(role string, conn net.Conn, hello Hello, nonce string) []byte {
	mac := hmac.New(sha256.New, []byte(c.Secret))
	_ = json.NewEncoder(mac).Encode([]string{role, string(hello.Purpose), hello.Cluster, hello.To, hello.Nonce, nonce})
	if secured, ok := conn.(*tls.Conn); ok {
		state := secured.ConnectionState()
		binding, _ := state.ExportKeyingMaterial("EXPORTER-sluice-peer", nil, sha256.Size) // cannot fail in TLS 1.3
		mac.Write(binding)
	}
	return mac.Sum(nil)
}

func (c *Credentials) tlsConfig() *tls.Config {
	config := c.TLS.Clone()
	config.MinVersion = tls.VersionTLS13
	return config
}

// Connect dials a node and shakes hands.
func (c *Credentials) Connect(ctx context.Context, address string, hello Hello) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dial := c.Dial
	if dial == nil {
		dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	raw, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn, err := c.call(raw, address, hello)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return conn, nil
}

func (c *Credentials) call(conn net.Conn, address string, hello Hello) (net.Conn, error) {
	// The line end makes any other Redis server answer at once.
	if _, err := conn.Write([]byte{server.PeerMarker, c.speaks(), '\n'}); err != nil {
		return nil, err
	}
	var speaks [1]byte
	if _, err := io.ReadFull(conn, speaks[:]); err != nil {
		return nil, err
	}
	if speaks[0] != speaksPlain && speaks[0] != speaksTLS {
		return nil, &RefusedError{"it is not a durable sluice node"}
	} else if speaks[0] != c.speaks() {
		return nil, errTLS
	}
	if c.TLS != nil {
		config := c.tlsConfig()
		config.ServerName, _, _ = net.SplitHostPort(address)
		conn = tls.Client(conn, config)
	}
	hello.Version, hello.Nonce = protocolVersion, rand.Text()
	challenge, err := exchange(conn, hello)
	if err != nil {
		return nil, err
	}
	answer, err := exchange(conn, proof{MAC: c.mac("caller", conn, hello, challenge.Nonce)})
	if err != nil {
		return nil, err
	}
	if !hmac.Equal(answer.MAC, c.mac("callee", conn, hello, challenge.Nonce)) {
		return nil, errSecret
	}
	return conn, nil
}

func exchange[Message Hello | proof](conn net.Conn, message Message) (answer proof, err error) {
	if err = WriteJSON(conn, message); err == nil {
		answer, err = ReadJSON[proof](conn, maxHandshakeBytes)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return answer, &RefusedError{untrusted.Error()}
	}
	if answer.Refusal != "" {
		return answer, &RefusedError{answer.Refusal}
	}
	return answer, err
}

// Accept shakes hands on a connection whose marker has been read. Admit may refuse a caller who has
// proved the secret. If Accept fails, the connection is closed.
func (c *Credentials) Accept(raw net.Conn, admit func(Hello) error) (net.Conn, Hello, error) {
	timer := time.AfterFunc(handshakeTimeout, func() { _ = raw.Close() })
	conn, hello, err := c.answer(raw, admit)
	if !timer.Stop() {
		err = context.DeadlineExceeded
	}
	if err != nil {
		_ = raw.Close()
	}
	return conn, hello, err
}

func (c *Credentials) answer(conn net.Conn, admit func(Hello) error) (_ net.Conn, hello Hello, err error) {
	var speaks [2]byte
	if _, err := io.ReadFull(conn, speaks[:]); err != nil {
		return nil, hello, err
	}
	if _, err := conn.Write([]byte{c.speaks()}); err != nil {
		return nil, hello, err
	}
	if speaks[0] != c.speaks() {
		return nil, hello, errTLS
	}
	if c.TLS != nil {
		conn = tls.Server(conn, c.tlsConfig())
	}
	refuse := func(reason error) (net.Conn, Hello, error) {
		return nil, hello, errors.Join(reason, WriteJSON(conn, proof{Refusal: reason.Error()}))
	}
	if hello, err = ReadJSON[Hello](conn, maxHandshakeBytes); err != nil {
		return nil, hello, err
	}
	if hello.Version != protocolVersion {
		return refuse(fmt.Errorf("peer protocols %d and %d do not match", protocolVersion, hello.Version))
	}
	nonce := rand.Text()
	answer, err := exchange(conn, proof{Nonce: nonce})
	if err != nil {
		return nil, hello, err
	}
	if !hmac.Equal(answer.MAC, c.mac("caller", conn, hello, nonce)) {
		return refuse(errSecret)
	}
	if err := admit(hello); err != nil {
		return refuse(err)
	}
	return conn, hello, WriteJSON(conn, proof{MAC: c.mac("callee", conn, hello, nonce)})
}
