// Package clock keeps the time that limits are measured on. It never goes back, and no minority of
// wall clocks can move it. Times are microseconds; "uptime" is a monotonic reading.
package clock

import (
	"math"
	"slices"
	"time"
)

const (
	// Differences within this are noise in how the wall clocks were read.
	toleranceMicros = 50_000
	// A clock that is ahead loses one part in this many, so limits refill that much slower.
	slowDivisor = 100
)

// Source reads the machine's clocks.
type Source struct {
	boot time.Time
	// Skew, if set, is added to the wall clock. It lets a fault test step one process's time.
	Skew func() time.Duration
}

// NewSource starts counting uptime.
func NewSource() *Source { return &Source{boot: time.Now()} }

// Uptime reads the monotonic clock.
func (s *Source) Uptime() int64 { return time.Since(s.boot).Microseconds() }

// At returns the moment of an uptime, for deadlines.
func (s *Source) At(uptime int64) time.Time {
	return s.boot.Add(time.Duration(uptime) * time.Microsecond)
}

// Wall reads the wall clock.
func (s *Source) Wall() int64 {
	now := time.Now()
	if s.Skew != nil {
		now = now.Add(s.Skew())
	}
	return now.UnixMicro()
}

// Clock advances with uptime from where it was set.
type Clock struct {
	base, since int64
	slow        bool
}

// Resume returns a clock that read now at this uptime.
func Resume(now, uptime int64) Clock { return Clock{base: now, since: uptime} }

// Now returns the time at an uptime.
func (c *Clock) Now(uptime int64) int64 {
	elapsed := max(0, uptime-c.since)
	if c.slow {
		elapsed -= elapsed / slowDivisor
	}
	return c.base + elapsed
}

// Steer takes the wall clocks that are known of all voters, at an uptime. The clock jumps forward to
// a time that a majority has reached, and runs slow while a majority is behind it.
func (c *Clock) Steer(uptime int64, walls []int64, voters int) {
	now, majority := c.Now(uptime), voters/2+1
	reached, behind := int64(math.MinInt64), false
	if len(walls) >= majority {
		slices.Sort(walls)
		reached, behind = walls[len(walls)-majority], walls[majority-1] < now-toleranceMicros
	}
	if reached > now {
		*c = Clock{base: reached, since: uptime}
	} else if behind != c.slow {
		*c = Clock{base: now, since: uptime, slow: behind}
	}
}
