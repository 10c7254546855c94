package command

import "time"

// Limits that hold for every command. A family's own are beside its code.
const (
	// MaxKeyBytes is the longest key that can be written.
	MaxKeyBytes = 64 << 10
	// MaxReplyBytes bounds one command's reply, and one transaction's.
	MaxReplyBytes = 64 << 20
	// DefaultScriptTimeout is how long a script, or all those of a transaction, may run.
	DefaultScriptTimeout = time.Second

	maxQuotedBytes = 128 // of a user's words in an error

	// A unit ends once it passes any of these, so that no connection holds the store for long.
	maxUnitCalls      = 1024
	maxUnitArgBytes   = 1 << 20
	maxUnitReplyBytes = 1 << 20
	maxUnitWriteBytes = 1 << 20
	maxUnitTime       = 5 * time.Millisecond

	maxQueuedCommands = 100_000  // in one transaction
	maxQueuedBytes    = 64 << 20 // in one transaction, with its watched keys
	maxAllQueuedBytes = 1 << 30  // in all of a node's open transactions
	argOverheadBytes  = 32       // what a queued argument takes beyond its text

	// At the memory limit no key is added, and those there may grow by this part of the limit.
	memoryGraceDivisor = 10
)
