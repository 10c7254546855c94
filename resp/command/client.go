package command

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/resp"
	"sluice/resp/server"
)

const (
	maxLabelBytes = 1024 // of a client's name, or its library's
	clientNames   = "Client names"
	errNoTracking = "ERR sluice sends no invalidations, so client-side caching is not supported"
)

func init() {
	register("connection", container("client", "Describes and ends this node's connections.", Local|NoScript,
		&Spec{Name: "id", Arity: 2, Run: clientID, Summary: "Replies with the connection's number."},
		&Spec{Name: "getname", Arity: 2, Run: clientGetName, Summary: "Replies with the connection's name."},
		&Spec{Name: "setname", Arity: 3, Run: clientSetName, Syntax: "name", Summary: "Names the connection."},
		&Spec{Name: "setinfo", Arity: 4, Run: clientSetInfo, Syntax: "<LIB-NAME name | LIB-VER version>", Summary: "Names the client's library."},
		&Spec{Name: "info", Arity: 2, Run: clientInfo, Summary: "Describes the connection."},
		&Spec{Name: "list", Arity: -2, Run: clientList, Syntax: "[TYPE type] [ID id [id ...]]", Summary: "Describes connections."},
		&Spec{
			Name: "kill", Arity: -3, Run: clientKill, Summary: "Ends connections.",
			Syntax: "[ID id] [TYPE type] [USER name] [ADDR address] [LADDR address] [SKIPME <YES | NO>] [MAXAGE seconds]",
		},
		&Spec{Name: "no-evict", Arity: 3, Run: clientSwitch, Syntax: "<ON | OFF>", Summary: "Has no effect."},
		&Spec{Name: "no-touch", Arity: 3, Run: clientSwitch, Syntax: "<ON | OFF>", Summary: "Has no effect, since keys are never evicted."},
		&Spec{Name: "tracking", Arity: -3, Run: clientTracking, Syntax: "<ON | OFF> [OPTIN]", Summary: "Accepts tracking that covers no key."},
		&Spec{Name: "trackinginfo", Arity: 2, Run: clientTrackingInfo, Summary: "Describes the connection's tracking."},
		&Spec{Name: "getredir", Arity: 2, Run: clientGetRedirect, Summary: "Replies 0 if tracking is on, else -1."},
		&Spec{Name: "caching", Arity: 3, Run: clientCaching, Syntax: "<YES | NO>", Summary: "Is refused, since no invalidations are sent."},
	))
}

func clientID(c *Context) { c.Out.Int(int64(c.Session.conn.ID())) }

func clientGetName(c *Context) {
	if name := c.Session.client.profile.name; name != "" {
		c.Out.BulkString(name)
	} else {
		c.Out.Null()
	}
}

// checkLabel returns an error reply's text unless the label can stand as one word of CLIENT LIST.
func checkLabel(what string, label []byte) string {
	if len(label) > maxLabelBytes {
		return fmt.Sprintf("ERR %s cannot be longer than %d bytes.", what, maxLabelBytes)
	}
	if slices.ContainsFunc(label, func(b byte) bool { return b < '!' || b > '~' }) {
		return "ERR " + what + " cannot contain spaces, newlines or special characters."
	}
	return ""
}

// setLabel stores the last argument in a field of the connection's profile.
func setLabel(c *Context, what string, field *string) {
	label := c.Args[len(c.Args)-1]
	if problem := checkLabel(what, label); problem != "" {
		c.Out.Error(problem)
		return
	}
	c.Session.client.update(func(*clientProfile) { *field = string(label) })
	c.Out.OK()
}

func clientSetName(c *Context) { setLabel(c, clientNames, &c.Session.client.profile.name) }

func clientSetInfo(c *Context) {
	switch option, profile := c.Args[2], &c.Session.client.profile; {
	case is(option, "lib-name"):
		setLabel(c, string(option), &profile.library)
	case is(option, "lib-ver"):
		setLabel(c, string(option), &profile.libraryVersion)
	default:
		c.Out.Error(fmt.Sprintf("ERR Unrecognized option '%s'", clip(option)))
	}
}

func clientSwitch(c *Context) {
	if is(c.Args[2], "on") || is(c.Args[2], "off") {
		c.Out.OK()
	} else {
		c.Out.Error(errSyntax)
	}
}

// clientTracking accepts OPTIN alone, under which no key is tracked until CLIENT CACHING.
func clientTracking(c *Context) {
	on := is(c.Args[2], "on")
	options := slices.DeleteFunc(slices.Clone(c.Args[3:]), func(word []byte) bool { return is(word, "noloop") })
	switch {
	case !on && !is(c.Args[2], "off"):
		c.Out.Error(errSyntax)
	case on && (len(options) != 1 || !is(options[0], "optin")):
		c.Out.Error(errNoTracking)
	default:
		c.Session.client.tracking = on
		c.Out.OK()
	}
}

func clientTrackingInfo(c *Context) {
	flags := []string{"off"}
	if c.Session.client.tracking {
		flags = []string{"on", "optin"}
	}
	c.Out.Map(3)
	c.Out.BulkString("flags")
	c.Out.Set(len(flags))
	writeFields(c.Out, flags...)
	c.Out.BulkString("redirect")
	clientGetRedirect(c)
	c.Out.BulkString("prefixes")
	c.Out.Array(0)
}

func clientGetRedirect(c *Context) {
	if c.Session.client.tracking {
		c.Out.Int(0)
	} else {
		c.Out.Int(-1)
	}
}

func clientCaching(c *Context) { c.Out.Error(errNoTracking) }

// profileOf describes any connection, also one that has sent nothing yet.
func profileOf(conn *server.Conn) clientProfile {
	if session, ok := conn.Session().(*Session); ok {
		return session.client.snapshot()
	}
	return clientProfile{}
}

// writeClients writes a line for each connection. Fields that sluice has no use for are there
// because clients' parsers expect them.
func writeClients(out *resp.Writer, conns ...*server.Conn) {
	var text []byte
	for _, conn := range conns {
		p, flags := profileOf(conn), "N"
		if p.subscribed() {
			flags = "P"
		}
		text = fmt.Appendf(text, "id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=0 multi=-1 "+
			"qbuf=0 qbuf-free=0 argv-mem=0 obl=0 oll=0 omem=0 tot-mem=0 user=%s resp=%d lib-name=%s lib-ver=%s\n",
			conn.ID(), conn.RemoteAddr(), conn.LocalAddr(), p.name, conn.Age()/time.Second, conn.Idle()/time.Second, flags, p.db,
			p.subscriptions[channelTopic], p.subscriptions[patternTopic], defaultUser, protocolNumber(p.resp3), p.library, p.libraryVersion)
	}
	out.Verbatim("txt", text)
}

func clientInfo(c *Context) { writeClients(c.Out, c.Session.conn) }

// connFilter chooses connections.
type connFilter func(*server.Conn) bool

func (s *Session) connsMatching(filters ...connFilter) []*server.Conn {
	conns := s.conn.Server().Conns()
	for _, keep := range filters {
		conns = slices.DeleteFunc(conns, func(conn *server.Conn) bool { return !keep(conn) })
	}
	return conns
}

func clientList(c *Context) {
	filter, problem := listFilter(c.Args[2:])
	if problem != "" {
		c.Out.Error(problem)
		return
	}
	writeClients(c.Out, c.Session.connsMatching(filter)...)
}

func anyConn(*server.Conn) bool { return true }

func listFilter(args resp.Command) (connFilter, string) {
	switch {
	case len(args) == 0:
		return anyConn, ""
	case len(args) == 2 && is(args[0], "type"):
		return typeFilter(args[1])
	case len(args) == 1 || !is(args[0], "id"):
		return nil, errSyntax
	}
	ids := map[uint64]bool{}
	for _, word := range args[1:] {
		id, ok := resp.ParseInt(word)
		if !ok {
			return nil, "ERR Invalid client ID"
		}
		ids[uint64(id)] = true
	}
	return func(conn *server.Conn) bool { return ids[conn.ID()] }, ""
}

func typeFilter(word []byte) (connFilter, string) {
	switch kind := strings.ToLower(string(clip(word))); kind {
	case "normal", "pubsub":
		return func(conn *server.Conn) bool {
			profile := profileOf(conn)
			return profile.subscribed() == (kind == "pubsub")
		}, ""
	case "master", "replica", "slave": // peers are not clients
		return func(*server.Conn) bool { return false }, ""
	}
	return nil, fmt.Sprintf("ERR Unknown client type '%s'", clip(word))
}

func clientKill(c *Context) {
	s, args := c.Session, c.Args[2:]
	if len(args) == 1 {
		filter, _ := s.killFilter([]byte("addr"), args[0])
		if s.kill(filter) == 0 {
			c.Out.Error("ERR No such client")
		} else {
			c.Out.OK()
		}
		return
	}
	// An option's last value counts.
	filters := map[string]connFilter{"skipme": func(conn *server.Conn) bool { return conn != s.conn }}
	for option := range slices.Chunk(args, 2) {
		filter, problem := connFilter(nil), errSyntax
		if len(option) == 2 {
			filter, problem = s.killFilter(option[0], option[1])
		}
		if problem != "" {
			c.Out.Error(problem)
			return
		}
		filters[strings.ToLower(string(option[0]))] = filter
	}
	c.Out.Int(int64(s.kill(slices.Collect(maps.Values(filters))...)))
}

func (s *Session) killFilter(option, value []byte) (connFilter, string) {
	n, isNumber := resp.ParseInt(value)
	switch {
	case is(option, "id") && n <= 0:
		return nil, "ERR client-id should be greater than 0"
	case is(option, "id"):
		return func(conn *server.Conn) bool { return conn.ID() == uint64(n) }, ""
	case is(option, "maxage") && !isNumber:
		return nil, "ERR maxage is not an integer or out of range"
	case is(option, "maxage") && n <= 0:
		return nil, "ERR maxage should be greater than 0"
	case is(option, "maxage"):
		return func(conn *server.Conn) bool { return int64(conn.Age()/time.Second) >= n }, ""
	case is(option, "type"):
		return typeFilter(value)
	case is(option, "addr"):
		return func(conn *server.Conn) bool { return conn.RemoteAddr().String() == string(value) }, ""
	case is(option, "laddr"):
		return func(conn *server.Conn) bool { return conn.LocalAddr().String() == string(value) }, ""
	case is(option, "user") && string(value) != defaultUser:
		return nil, fmt.Sprintf("ERR No such user '%s'", clip(value))
	case is(option, "user"), is(option, "skipme") && is(value, "no"):
		return anyConn, ""
	case is(option, "skipme") && is(value, "yes"):
		return func(conn *server.Conn) bool { return conn != s.conn }, ""
	}
	return nil, errSyntax
}

func (s *Session) kill(filters ...connFilter) int {
	conns := s.connsMatching(filters...)
	for _, conn := range conns {
		if conn == s.conn {
			conn.CloseAfterReplies()
		} else {
			conn.Kill()
		}
	}
	return len(conns)
}
