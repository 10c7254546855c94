package vm

import "time"

// MaxSourceBytes bounds one chunk of source text.
const MaxSourceBytes = 1 << 20

// Limits that Lua 5.1 has too.
const (
	maxNesting     = 200 // brackets and blocks open at once
	maxLocals      = 200
	maxUpvalues    = 60
	maxCalls       = 20_000
	maxNativeCalls = 200 // pcall, metamethods, sort's comparisons and so on, one inside another
	maxResults     = 8_000
	maxMetaChain   = 100
	maxCaptures    = 32
	maxJSONDepth   = 1_000
	maxPackDepth   = 16 // cmsgpack.pack writes nil for deeper tables
)

// Limits of our own, most of which bound the Go stack.
const (
	maxTreeDepth    = 1_000   // of a syntax tree, where a chain of operators counts in full
	maxRunDepth     = 200_000 // the sum of the tree depths of all functions being run
	maxStackValues  = 1 << 20
	maxPatternDepth = 1_000
	maxUnpackDepth  = 1_000
	maxCoroutines   = 1_000 // started and not finished

	pollInterval = 10 * time.Millisecond
)

// What the allocation budget is charged for memory that Go allocates out of our sight.
const (
	bytesPerSourceByte = 100
	bytesPerRunDepth   = 256
	bytesPerCoroutine  = 8 << 10
	bytesPerError      = 64
)
