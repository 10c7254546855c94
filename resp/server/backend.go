// Package server accepts connections, frames their commands and delivers their replies.
package server

import "sluice/resp"

// Backend gives meaning to what connections send.
type Backend interface {
	// Open is called once for each client connection.
	Open(conn *Conn) Session
}

// Session is one connection's state. Its methods are called by one goroutine at a time.
type Session interface {
	// Serve answers at least the first command and returns how many it answered; the server sends
	// those replies and calls again with the rest. It may block. The commands' memory is reused
	// once the last of them is answered. The writer is the same at each call, and keeps its protocol.
	Serve(commands []resp.Command, out *resp.Writer) int
	// Close releases what the session holds.
	Close()
}
