package cluster

import "time"

// Defaults of the settings.
const (
	DefaultElectionTimeout = 150 * time.Millisecond
	DefaultSnapshotAfter   = 32 << 20
)

// MaxMembers is the size of the largest cluster.
const MaxMembers = 9

const (
	// With the default script timeout a call is answered within 2.5 s, before clients time out and resend.
	callPatience = 1400 * time.Millisecond
	// A connection whose call just failed is not made to wait again, so a long pipeline fails as one.
	failFastWindow = 100 * time.Millisecond
	leaseDivisor   = 3 // of the election timeout, for quick refusals

	tickInterval    = 50 * time.Millisecond
	retryInterval   = 10 * time.Millisecond
	redialInterval  = 50 * time.Millisecond // of Raft's appends to a node that is down
	reclaimInterval = time.Second

	pollInterval  = 200 * time.Millisecond // of each other node's state and clock
	pollTimeout   = time.Second
	freshFor      = time.Second // how long an answer counts
	removalNotice = time.Second // how long the leader must leave a node out before that believes it

	raftTimeout     = 3 * time.Second // of one Raft message; a snapshot gets more by its size
	changeTimeout   = 5 * time.Second // of a membership change
	drainTimeout    = time.Second     // of the pause before a snapshot or a handover
	caughtUpWithin  = time.Second     // a joiner may vote once it reaches the leader's position this quickly
	adminTimeout    = 15 * time.Second
	controlIdleTime = time.Minute
	backupTimeout   = time.Hour

	maxAppendEntries   = 32
	maxAppendBytes     = 4 << 20   // unless one entry is larger
	progressBytes      = 256 << 10 // each that is sent earns a message another raftTimeout
	cachedEntries      = 64
	maxPooledConns     = 3
	minTrailingEntries = 16 // kept behind a snapshot, to mend a deposed leader's log
	entryOverheadBytes = 128

	maxControlBytes = 16 << 20
	maxForwardBytes = 256 << 20 // a unit or its answer
	linkBufferBytes = 64 << 10
)
