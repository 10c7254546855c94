package command

import (
	"sluice/algo"
	"sluice/store"
)

// limitState is what an Executor keeps between limiter calls, so that they allocate nothing.
type limitState struct {
	call     LimitCall
	pending  [algo.MaxLimits]pendingLimit
	policies PolicyCache
}

// pendingLimit is a limit that is decided, but not yet charged.
type pendingLimit struct {
	algo.Outcome
	item         store.Item
	slotExpiry   int64 // for Acquire
	expiredSlots int   // for Acquire: those that go with the change
	grows        bool  // the change adds a holder
}
