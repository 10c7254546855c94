package server

import (
	"time"

	"sluice/resp"
)

const (
	// DefaultMaxClients is the limit on connections, where the limit on open files allows it.
	DefaultMaxClients = 65536
	// reservedFiles are kept from clients, for the log, peers and connections being turned away.
	reservedFiles = 128 + maxUninvited
	// maxUninvited bounds connections that arrive while no client is taken, and may yet be peers.
	maxUninvited = 128
	// crowdClients is the most that are served without the turnstile.
	crowdClients = 1024

	// maxBatchCommands is the most that a session is handed at once.
	maxBatchCommands = 1024
	// inputBufferBytes is the size of the buffers that connections borrow to read into.
	inputBufferBytes = 32 << 10
	// scrapBytes of an unfinished command are too few to keep such a buffer for.
	scrapBytes = 1 << 10
	// keptReplyBytes is the largest reply buffer that is used again.
	keptReplyBytes = 256 << 10
	// pacedBytes of unsent replies make a connection wait for a client that is reading them.
	pacedBytes = 256 << 10
	// chunkBytes is the size of the pieces in which unsent replies are kept.
	chunkBytes = 64 << 10

	uninvitedTimeout = time.Second
	handshakeTimeout = 10 * time.Second
	// pacingPatience is how long a client may take no reply before it is thought to be still writing.
	pacingPatience = 50 * time.Millisecond
	// shutdownPatience replaces the stall limit while the server shuts down.
	shutdownPatience = time.Second
	// A closing connection discards input until it has been quiet for lingerQuiet, or for lingerLimit.
	lingerQuiet = 100 * time.Millisecond
	lingerLimit = 2 * time.Second
)

// limits bound what clients can make the server keep. Past a limit on all clients together, the
// worst one is disconnected.
type limits struct {
	unsent, allUnsent     int // bytes of replies that a client has not taken; reading pauses
	unparsed, allUnparsed int // bytes read and not yet run
	held, allHeld         int // bytes of replies at or behind a hold; serving pauses
	holds                 int // held replies on one connection; serving pauses
	// stall is how long a paused or closing connection waits for its client to take any reply.
	stall time.Duration
}

var defaultLimits = limits{
	unsent: 64 << 20, allUnsent: 256 << 20,
	unparsed: resp.MaxCommandBytes + inputBufferBytes, allUnparsed: 256 << 20,
	held: 16 << 20, allHeld: 128 << 20,
	holds: 16384,
	stall: 10 * time.Second,
}
