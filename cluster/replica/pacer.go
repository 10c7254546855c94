package replica

import (
	"runtime"
	"time"
)

// pacer keeps background work to a share of one processor. Only yielding is not enough: Go looks at the
// network when it has nothing to run, and every node does the same work at the same time.
type pacer struct{ since time.Time }

// pause goes between two steps, with the lock free.
func (p *pacer) pause() {
	if p.since.IsZero() {
		p.since = time.Now()
	}
	worked := time.Since(p.since)
	if worked < backgroundStint {
		runtime.Gosched() // or this goroutine would take the lock again before a waiting caller woke
		return
	}
	time.Sleep(min(worked*backgroundRestFactor, maxBackgroundRest))
	p.since = time.Now()
}
