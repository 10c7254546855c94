package command

import (
	"sync/atomic"
	"time"

	"sluice/resp/server"
)

// Frontend is the server's Backend: it gives each connection a Session on an Engine.
type Frontend struct {
	Engine   Engine
	Hub      *Hub
	Observer Observer
	Password string // empty if none is needed
	Version  string
	Started  time.Time

	queuedBytes atomic.Int64 // in all open transactions
	calls       atomic.Uint64
}

// Open starts a connection's session.
func (f *Frontend) Open(conn *server.Conn) server.Session {
	return &Session{frontend: f, conn: conn, runner: f.Engine.Attach(), authenticated: f.Password == ""}
}

// Calls counts the commands answered so far.
func (f *Frontend) Calls() uint64 { return f.calls.Load() }
