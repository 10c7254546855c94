package store

// PrefetchKeys is how many keys can be prefetched together.
const PrefetchKeys = 16

const (
	indexSlots     = 1024 // a segment's hash slots
	maxSegmentKeys = 768  // past this a segment splits, which takes some microseconds
	mergeBelowKeys = 256  // two sibling segments with fewer keys between them become one

	maxInlineKey    = 255 // longer keys and records live in a box beside the arena
	maxInlineRecord = 1024
	churnSlackBytes = 8 << 10 // spare room that a small, busy segment may keep

	maxPackedBytes = 512 // a larger collection becomes a tree, whose edits replicate one by one
	maxPackedField = 255
	minPatchBytes  = 96 // a shorter value replicates whole
	maxValueBytes  = 1 << 30

	sweepStepSegments    = 32   // what one call of Reclaim frees at most
	sweepStepVisits      = 2048 // and how many segments it may look at
	exactCountSegments   = 256  // how many segments Count searches for expired keys
	snapshotStepSegments = 8
	snapshotStepBytes    = 1 << 20
	snapshotChunkBytes   = 256 << 10
	maxKeptBufferBytes   = 4 << 20 // a larger working buffer is dropped after use

	minPrefetchedTableKeys = 8192 // a smaller table stays in the cache
	prefetchedRecordBytes  = 512
	cacheLineBytes         = 64

	watchLifeMicros = 300_000_000 // a watch holds for at least this long
	maxWatchedKeys  = 500_000     // or until this many other keys were watched
)
