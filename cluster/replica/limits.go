package replica

import "time"

const (
	// A batch past any of these takes no more units until it is sealed.
	maxBatchBytes     = 4 << 20
	maxBatchUnits     = 16384
	maxBatchRunMicros = 50_000

	// A batch waits this long at most for the callers that the last one answered, less one in so many.
	maxGatherMicros  = 5000
	stragglerDivisor = 8
	maxGatherBackoff = 256 // batches that do not wait, once waiting has often been in vain

	// An idle leader still seals a batch this often, so that every node's time moves on.
	idleBatchMicros     = 10_000_000
	expiringBatchMicros = 1_000_000 // if keys are waiting to expire

	// Saving a snapshot and freeing keys work in stints, and rest so many times as long in between.
	backgroundStint      = 500 * time.Microsecond
	backgroundRestFactor = 3
	maxBackgroundRest    = 5 * time.Millisecond

	// A forwarded unit's replies are kept this long, unless its node acknowledges them first.
	storedReplyMicros = 60_000_000

	// A deposed leader can learn its last batch's fate from a snapshot this many epochs later.
	rememberedEpochs = 16
)
