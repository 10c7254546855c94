package replica

const (
	// A batch past any of these takes no more units until it is sealed.
	maxBatchBytes     = 4 << 20
	maxBatchUnits     = 16384
	maxBatchRunMicros = 50_000

	// An idle leader still seals a batch this often, so that every node's time moves on.
	idleBatchMicros     = 10_000_000
	expiringBatchMicros = 1_000_000 // if keys are waiting to expire

	// A forwarded unit's replies are kept this long, unless its node acknowledges them first.
	storedReplyMicros = 60_000_000

	// A deposed leader can learn its last batch's fate from a snapshot this many epochs later.
	rememberedEpochs = 16
)
