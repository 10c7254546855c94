// Package heap paces the garbage collector for a process that is mostly a pointer-free table.
//
// Go's default lets the heap double between collections. Marking the table costs next to nothing,
// so the headroom can follow the part that has pointers instead.
package heap

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	minHeadroomBytes = 16 << 20
	headroomDivisor  = 8 // of the live heap
	maxGCPercent     = 600

	checkInterval = time.Second
	// Once the data has shrunk by a quarter and this much, its memory goes back to the system.
	minReleaseBytes = 8 << 20
)

// Pace runs until ctx ends. dataBytes reads the size of the stored data. GOGC, if set, wins.
func Pace(ctx context.Context, dataBytes func() int64) {
	if os.Getenv("GOGC") == "" {
		retune(ctx)
	}
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	var peak, last, lowest int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// An idle process never collects, so it would keep what expired keys, or growth, left behind.
		size := dataBytes()
		peak, lowest = max(peak, size), min(lowest, size)
		shrunk := peak-size > max(minReleaseBytes, peak/4)
		settled := size == last && size-lowest > max(minReleaseBytes, size/4)
		if shrunk || settled {
			debug.FreeOSMemory()
			peak, lowest = size, size
		}
		last = size
	}
}

// retune sets the headroom from the last collection, and asks to be called after the next.
func retune(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	live, scanned := max(1, samples[0].Value.Uint64()), samples[1].Value.Uint64()
	headroom := max(minHeadroomBytes, live/headroomDivisor, scanned)
	debug.SetGCPercent(int(min(maxGCPercent, 100*headroom/live)))
	runtime.AddCleanup(new(*byte), retune, ctx)
}
