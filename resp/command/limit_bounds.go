package command

// Limits of policies. Those of the limiters themselves are in package algo.
const (
	// MaxPolicies is how many policies there can be.
	MaxPolicies = 100_000

	maxPolicyNameBytes  = 128
	maxPolicyBytes      = 4 << 10 // the words after the name
	maxPolicyCacheBytes = 8 << 20 // of text; past it the cache starts afresh
)
