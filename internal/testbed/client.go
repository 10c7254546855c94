package testbed

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/resp"
)

// Reply is a decoded RESP2 or RESP3 reply.
type Reply struct {
	Kind resp.Kind
	// Text is a string, status, error or double, and Int an integer or boolean.
	Text string
	Int  int64
	// Items are an aggregate's members. A map's keys and values alternate.
	Items []Reply
	// Raw is the reply as it was sent.
	Raw []byte
}

// Err returns an error reply as an error, and nil for any other.
func (r Reply) Err() error {
	if r.Kind == resp.KindError {
		return errors.New(r.Text)
	}
	return nil
}

// Ints returns the members of an array of integers.
func (r Reply) Ints() []int64 {
	ints := make([]int64, len(r.Items))
	for i, item := range r.Items {
		ints[i] = item.Int
	}
	return ints
}

// String is a short form to compare and print: OK, 7, nil, [0 5 [a b]], -ERR why.
func (r Reply) String() string {
	switch r.Kind {
	case resp.KindInt, resp.KindBool:
		return strconv.FormatInt(r.Int, 10)
	case resp.KindNull:
		return "nil"
	case resp.KindError:
		return "-" + r.Text
	case resp.KindArray, resp.KindSet, resp.KindMap, resp.KindPush:
		return fmt.Sprint(r.Items)
	default:
		return r.Text
	}
}

// decode reads the first reply of encoded, which holds all of it.
func decode(encoded []byte) (Reply, []byte) {
	element, rest, _ := resp.ReadElement(encoded)
	reply := Reply{Kind: element.Kind, Text: string(element.Text), Int: element.Int}
	for range element.Members() {
		var item Reply
		item, rest = decode(rest)
		reply.Items = append(reply.Items, item)
	}
	reply.Raw = encoded[:len(encoded)-len(rest)]
	return reply, rest
}

// AppendCommand encodes a command.
func AppendCommand(buf []byte, args ...string) []byte {
	out := resp.Writer{Buf: buf}
	out.Array(len(args))
	for _, arg := range args {
		out.BulkString(arg)
	}
	return out.Buf
}

// Conn is a RESP connection that sends only what it is told to, and never sends anything again.
type Conn struct {
	net.Conn
	// Timeout bounds each Send and each Receive.
	Timeout time.Duration
	unread  []byte
}

// Connect opens a connection that the caller must close.
func Connect(addr string, timeout time.Duration) (*Conn, error) {
	conn, err := net.DialTimeout("tcp", addr, timeout)
	if err != nil {
		return nil, err
	}
	return NewConn(conn, timeout), nil
}

// NewConn speaks RESP over conn.
func NewConn(conn net.Conn, timeout time.Duration) *Conn {
	return &Conn{Conn: conn, Timeout: timeout}
}

// Send writes commands as one pipeline.
func (c *Conn) Send(commands ...[]string) error {
	var buf []byte
	for _, args := range commands {
		buf = AppendCommand(buf, args...)
	}
	if err := c.SetWriteDeadline(time.Now().Add(c.Timeout)); err != nil {
		return err
	}
	_, err := c.Write(buf)
	return err
}

// Receive reads one reply. An error reply is a reply.
func (c *Conn) Receive() (Reply, error) {
	for {
		if whole, rest, ok := resp.CutReply(c.unread); ok {
			reply, _ := decode(whole)
			c.unread = rest
			return reply, nil
		}
		if err := c.SetReadDeadline(time.Now().Add(c.Timeout)); err != nil {
			return Reply{}, err
		}
		if cap(c.unread)-len(c.unread) < 512 {
			c.unread = slices.Grow(c.unread, max(4096, len(c.unread)))
		}
		n, err := c.Read(c.unread[len(c.unread):cap(c.unread)])
		if c.unread = c.unread[:len(c.unread)+n]; n == 0 && err != nil {
			return Reply{}, err
		}
	}
}

// Exchange sends a pipeline and reads a reply to each command.
func (c *Conn) Exchange(commands ...[]string) ([]Reply, error) {
	if err := c.Send(commands...); err != nil {
		return nil, err
	}
	replies := make([]Reply, len(commands))
	for i := range replies {
		var err error
		if replies[i], err = c.Receive(); err != nil {
			return replies[:i], err
		}
	}
	return replies, nil
}

// Call sends one command. An error reply is an error too.
func (c *Conn) Call(args ...string) (Reply, error) {
	replies, err := c.Exchange(args)
	if err != nil {
		return Reply{}, err
	}
	return replies[0], replies[0].Err()
}

// Client is a Conn that fails the test when the connection does. Other goroutines use its Conn's methods.
type Client struct {
	*Conn
	t T
}

// Dial connects until the test ends.
func Dial(t T, addr string) *Client {
	t.Helper()
	conn, err := Connect(addr, Patience)
	Check(t, err)
	return newClient(t, conn)
}

func newClient(t T, conn *Conn) *Client {
	t.Cleanup(func() { _ = conn.Close() })
	return &Client{Conn: conn, t: t}
}

// Do sends one command and returns its reply, which may be an error.
func (c *Client) Do(args ...string) Reply {
	c.t.Helper()
	return c.Pipeline(args)[0]
}

// Must is Do, but fails the test on an error reply.
func (c *Client) Must(args ...string) Reply {
	c.t.Helper()
	reply := c.Do(args...)
	if err := reply.Err(); err != nil {
		c.t.Fatalf("%.80q: %v", args, err)
	}
	return reply
}

// Pipeline sends commands together and returns their replies.
func (c *Client) Pipeline(commands ...[]string) []Reply {
	c.t.Helper()
	replies, err := c.Exchange(commands...)
	if err != nil {
		c.t.Fatalf("%.80q: %v", commands[len(replies)], err)
	}
	return replies
}

// Expect sends a line, split on spaces, and compares the reply's String with want. A want that ends
// in "..." is a prefix.
func (c *Client) Expect(line, want string) {
	c.t.Helper()
	got := c.Do(strings.Fields(line)...).String()
	if prefix, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, prefix)) {
		c.t.Fatalf("%s: got %s, want %s", line, got, want)
	}
}

// Info returns one field of INFO, or "" if there is none.
func (c *Client) Info(field string) string {
	c.t.Helper()
	return infoField(c.Must("INFO"), field)
}

func infoField(info Reply, field string) string {
	_, rest, _ := strings.Cut(info.Text, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}
