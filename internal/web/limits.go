package web

import "time"

const (
	maxConnections = 512
	maxHeaderBytes = 32 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = 15 * time.Second
	idleTimeout    = 2 * time.Minute

	// However many pages are open, the cluster is asked at most this often.
	overviewLifetime = 400 * time.Millisecond

	maxShownPolicies = 100
	// Listing policies holds up the store, so a long list is read less often.
	policiesLifetime  = 2 * time.Second
	lifetimePerPolicy = 500 * time.Microsecond
)
