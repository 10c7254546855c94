package command

import (
	"sync/atomic"

	"sluice/resp/server"
)

// Frontend is the server's Backend: it gives each connection a Session on an Engine.
type Frontend struct {
	Engine   Engine
	Hub      *Hub
	Observer Observer
	Password string // empty if none is needed
	Version  string
	// MasterName is the name by which Sentinel clients ask for the leader.
	MasterName string

	queuedBytes atomic.Int64 // in all open transactions
}

// Open starts a connection's session.
func (f *Frontend) Open(conn *server.Conn) server.Session {
	conn.SetAuthenticated(f.Password == "")
	return &Session{frontend: f, conn: conn, runner: f.Engine.Attach(), authenticated: f.Password == ""}
}
