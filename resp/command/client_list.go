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
