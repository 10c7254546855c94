package metrics

import "time"

const (
	// HistorySeconds is how far back a report's rates go.
	HistorySeconds = 300
	// MaxRefusedKeys is the length of a report's list of most refused keys.
	MaxRefusedKeys = 100

	// Recent counts cover this many periods, the last of them unfinished: about a minute.
	periods       = 6
	periodSeconds = 10

	keysPerPeriod = 1024 // when there are more, the less refused half is dropped

	// In each second, exactRefusals are listed one by one. After those, the gap between samples
	// doubles every samplesPerStride, so a flood of millions costs some thousands of updates.
	exactRefusals    = 2048
	samplesPerStride = 512

	maxPolicies = 1000 // with counts of their own; the rest share otherPolicies
	// When all those places are taken, a policy that has been idle this long gives up its own.
	policyIdlePeriods = int(10 * time.Minute / (periodSeconds * time.Second))

	maxScrapes = 8 // at once
)
