package command

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"strconv"
	"time"

	"sluice/resp"
	"sluice/resp/server"
	"sluice/store"
)

// redisVersion is the Redis whose replies sluice gives. Clients choose features by it.
const redisVersion = "8.8.0"

const (
	defaultUser      = "default"
	errWrongPassword = "WRONGPASS invalid username-password pair or user is disabled."
)

func init() {
	const anytime = Local | NoScript | NoAuth | Unqueued | Subscribed
	register("connection",
		&Spec{Name: "ping", Arity: -1, Flags: Local | Subscribed, Run: ping, Syntax: "[message]", Summary: "Replies PONG, or the message."},
		&Spec{Name: "echo", Arity: 2, Flags: Local, Run: echo, Syntax: "message", Summary: "Replies with the message."},
		&Spec{Name: "quit", Arity: -1, Flags: anytime, Run: quit, Summary: "Closes the connection."},
		&Spec{Name: "reset", Arity: 1, Flags: anytime, Run: resetConnection, Summary: "Makes the connection as new."},
		&Spec{Name: "select", Arity: 2, Flags: Local, Run: selectDatabase, Syntax: "index", Summary: "Changes to a database from 0 to 15."},
		&Spec{
			Name: "auth", Arity: -2, Flags: Local | NoScript | NoAuth, Run: auth,
			Syntax: "[username] password", Summary: "Authenticates the connection.",
		},
		&Spec{
			Name: "hello", Arity: -1, Flags: Local | NoScript | NoAuth | NoMulti, Run: hello,
			Syntax: "[protover [AUTH username password] [SETNAME clientname]]", Summary: "Chooses the protocol and describes the server.",
		},
	)
	register("server", &Spec{Name: "time", Arity: 1, Run: serverTime, Summary: "Replies with the time that limits and expiry go by."})
}

func ping(c *Context) {
	switch {
	case len(c.Args) > 2:
		c.Out.Error(wrongArity(c.Spec))
	case c.Session != nil && !c.Out.RESP3 && c.Session.client.subscribed():
		message := ""
		if len(c.Args) == 2 {
			message = string(c.Args[1])
		}
		c.Out.Strings("pong", message)
	case len(c.Args) == 2:
		echo(c)
	default:
		c.Out.Status("PONG")
	}
}

func echo(c *Context) { c.Out.Bulk(c.Args[1]) }

func quit(c *Context) {
	c.Session.closeClient()
	c.Session.conn.TakePushes(c.Out)
	c.Session.conn.CloseAfterReplies()
	c.Out.OK()
}

func resetConnection(c *Context) {
	s := c.Session
	s.dropTransaction()
	s.multi.recycle()
	s.closeClient()
	s.setProtocol(c.Out, false)
	s.conn.SetReplyMode(server.SendReplies)
	s.setAuthenticated(s.frontend.Password == "")
	c.DB, s.client.tracking = 0, false
	s.client.update(func(p *clientProfile) { p.name, p.db = "", 0 })
	c.Out.Status("RESET")
}

func selectDatabase(c *Context) {
	index, ok := c.integer(c.Args[1])
	if !ok {
		return
	}
	if index < 0 || index >= store.Databases {
		c.Out.Error("ERR DB index is out of range")
		return
	}
	if c.Session != nil {
		if engine, ok := c.Session.frontend.Engine.(FewerDatabases); ok {
			if problem := engine.RefuseDatabase(store.Space(index)); problem != "" {
				c.Out.Error(problem)
				return
			}
		}
		c.Session.client.update(func(p *clientProfile) { p.db = int(index) })
	}
	c.DB = store.Space(index)
	c.Out.OK()
}

func serverTime(c *Context) {
	now := time.UnixMicro(c.Store.Now())
	var digits [20]byte
	c.Out.Array(2)
	c.Out.Bulk(strconv.AppendInt(digits[:0], now.Unix(), 10))
	c.Out.Bulk(strconv.AppendInt(digits[:0], int64(now.Nanosecond()/1000), 10))
}

func auth(c *Context) {
	user, password := []byte(defaultUser), c.Args[len(c.Args)-1]
	if len(c.Args) == 3 {
		user = c.Args[1]
	}
	switch {
	case len(c.Args) > 3:
		c.Out.Error(errSyntax)
	case len(c.Args) == 2 && c.Session.frontend.Password == "":
		c.Out.Error("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	case c.Session.logIn(user, password):
		c.Out.OK()
	default:
		c.Out.Error(errWrongPassword)
	}
}

// logIn checks credentials. A failure leaves the connection as it was.
func (s *Session) logIn(user, password []byte) bool {
	// Comparing digests hides the password's length too.
	given, wanted := sha256.Sum256(password), sha256.Sum256([]byte(s.frontend.Password))
	right := subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 || s.frontend.Password == ""
	if !right || string(user) != defaultUser {
		return false
	}
	s.setAuthenticated(true)
	return true
}

func (s *Session) setAuthenticated(authenticated bool) {
	s.authenticated = authenticated
	s.conn.SetAuthenticated(authenticated)
}

// setProtocol switches protocols, behind any message that was encoded in the old one.
func (s *Session) setProtocol(out *resp.Writer, resp3 bool) {
	if s.client.subscriber != nil {
		s.frontend.Hub.setProtocol(s.client.subscriber, resp3)
	}
	s.conn.TakePushes(out)
	out.RESP3 = resp3
	s.client.update(func(p *clientProfile) { p.resp3 = resp3 })
}

// helloRequest is HELLO's arguments. Those not given are nil.
type helloRequest struct {
	resp3                bool
	user, password, name []byte
}

func (h *helloRequest) parse(args resp.Command) (problem string) {
	if len(args) == 0 {
		return ""
	}
	version, ok := resp.ParseInt(args[0])
	if !ok {
		return "ERR Protocol version is not an integer or out of range"
	}
	if version != 2 && version != 3 {
		return "NOPROTO unsupported protocol version"
	}
	h.resp3 = version == 3
	for args = args[1:]; len(args) > 0 && problem == ""; {
		switch {
		case is(args[0], "auth") && len(args) >= 3:
			h.user, h.password, args = args[1], args[2], args[3:]
		case is(args[0], "setname") && len(args) >= 2:
			h.name, problem, args = args[1], checkLabel(clientNames, args[1]), args[2:]
		default:
			problem = fmt.Sprintf("ERR Syntax error in HELLO option '%s'", clip(args[0]))
		}
	}
	return problem
}

func hello(c *Context) {
	s, request := c.Session, helloRequest{resp3: c.Out.RESP3}
	switch problem := request.parse(c.Args[1:]); {
	case problem != "":
		c.Out.Error(problem)
	case request.user != nil && !s.logIn(request.user, request.password):
		c.Out.Error(errWrongPassword)
	case !s.authenticated:
		c.Out.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	default:
		if request.name != nil {
			s.client.update(func(p *clientProfile) { p.name = string(request.name) })
		}
		s.setProtocol(c.Out, request.resp3)
		describeServer(c)
	}
}

func describeServer(c *Context) {
	role := "replica"
	if c.Session.topology().self.Leader {
		role = "master"
	}
	c.Out.Map(7)
	writeFields(c.Out, "server", "redis", "version", redisVersion)
	writeIntField(c.Out, "proto", int64(protocolNumber(c.Out.RESP3)))
	writeIntField(c.Out, "id", int64(c.Session.conn.ID()))
	writeFields(c.Out, "mode", "standalone", "role", role, "modules")
	c.Out.Array(0)
}

func protocolNumber(resp3 bool) int {
	if resp3 {
		return 3
	}
	return 2
}

// writeFields writes names and values of a map that has been started.
func writeFields(out *resp.Writer, words ...string) {
	for _, word := range words {
		out.BulkString(word)
	}
}

func writeIntField(out *resp.Writer, name string, value int64) {
	out.BulkString(name)
	out.Int(value)
}

// writeStringMap writes a whole map from alternating names and values.
func writeStringMap(out *resp.Writer, words ...string) {
	out.Map(len(words) / 2)
	writeFields(out, words...)
}
