package proxy

import "time"

// DefaultTimeout is how long a call waits for Redis.
const DefaultTimeout = 500 * time.Millisecond

const (
	// One script call has at most this many keys, unless it is one request. The script bounds its own work too.
	maxScriptKeys = 256
	// One client has at most this many plain commands in a round trip.
	maxRelayedCalls = 128
	// A round trip takes no more jobs once it has this many keys or commands.
	maxTripWeight = 256
	// With two round trips under way, Redis works on one while the proxy prepares the next.
	tripsInFlight = 2
	// A job with less than this part of the timeout left is not sent. Under overload it would cut short every round trip.
	leastTimeLeftDivisor = 10
	// A unit ends once its replies are this long.
	maxUnitReplyBytes = 1 << 20

	// maxWatchers bounds the clients with a WATCH, each of which holds a connection to Redis.
	maxWatchers  = 1024
	maxIdleConns = 32

	maxRedirects = 8
	// A request whose keys are between two nodes of a Redis Cluster is tried this often, until its time is up.
	migrationPause = 10 * time.Millisecond
	// A SCAN cursor on Redis Cluster is the node's own cursor times this, plus the node's index.
	maxMasters = 1024

	policyLifetime = time.Second

	// Redis is checked at the first interval, and at the second after a fault.
	checkInterval   = time.Second
	recheckInterval = 100 * time.Millisecond
	// The start waits this long for Redis to say whether it takes the URL's password.
	startTimeout = 3 * time.Second

	// refusedRetry is when a caller whom Refuse turned away is told to come back.
	refusedRetry = time.Second
)
