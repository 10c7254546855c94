package algo

import "math"

// A sliding window is a log of slots, oldest first. A slot counts until Period after its time.
//
// Time is cut into cells of Period/100 + 1, from the Unix epoch. A charge in the same cell as the newest slot
// joins it and moves its time to now. So quota comes back at most 1% of Period late, and at most maxSlots are live.
//
// The state is a ring, so that a call changes few bytes: the total (8 bytes), the oldest slot's index and the
// number of slots (1 byte each), and then room for slots, each a time and a count of 8 bytes.
const (
	ringHeader = 10
	slotSize   = 16
	maxSlots   = 101
)

type ring struct {
	slots        []byte
	first, count int
	total        int64
}

func readRing(b []byte) ring {
	if len(b) == 0 {
		return ring{}
	}
	return ring{slots: b[ringHeader:], first: int(b[8]), count: int(b[9]), total: readInt(b)}
}

func (r *ring) capacity() int { return len(r.slots) / slotSize }

// index returns where in the ring the i'th oldest slot is.
func (r *ring) index(i int) int {
	if i += r.first; i >= r.capacity() {
		i -= r.capacity()
	}
	return i
}

func (r *ring) slot(i int) []byte { return r.slots[r.index(i)*slotSize:][:slotSize] }

func (r *ring) time(i int) int64 { return readInt(r.slot(i)) }

func (r *ring) used(i int) int64 { return readInt(r.slot(i)[8:]) }

// dropThrough forgets the oldest slots while they are empty, or their time is at most cutoff.
func (r *ring) dropThrough(cutoff int64) {
	for r.count > 0 && (r.time(0) <= cutoff || r.used(0) == 0) {
		r.total -= r.used(0)
		r.first, r.count = r.index(1), r.count-1
	}
}

// freedBy returns the time of the slot whose leaving brings the total down to target.
func (r *ring) freedBy(target int64) int64 {
	i := 0
	for left := r.total - r.used(0); left > target; left -= r.used(i) {
		i++
	}
	return r.time(i)
}

// copyTo appends a state with room for need slots to b, and makes r a view of it. The caller writes its header.
func (r *ring) copyTo(b []byte, need int) []byte {
	b = append(b, make([]byte, ringHeader)...)
	start := len(b)
	if need <= r.capacity() && need*8 > r.capacity() {
		b = append(b, r.slots...)
	} else {
		capacity := 1
		for capacity < need {
			capacity = min(2*capacity, maxSlots)
		}
		for i := range r.count {
			b = append(b, r.slot(i)...)
		}
		b = append(b, make([]byte, (capacity-r.count)*slotSize)...)
		r.first = 0
	}
	r.slots = b[start:]
	return b
}

// charge adds cost to the newest slot if merge is set, and otherwise to a new one.
func (r *ring) charge(cost, now int64, merge bool) {
	r.total += cost
	if merge {
		cost += r.used(r.count - 1)
	} else {
		r.count++
	}
	newest := r.slot(r.count - 1)
	putInt(newest, now)
	putInt(newest[8:], cost)
}

// refund takes up to -cost from the oldest slots whose time is at least since.
func (r *ring) refund(cost, since int64) {
	for i := 0; i < r.count && cost < 0; i++ {
		if r.time(i) >= since {
			used := r.used(i)
			left := max(used+cost, 0)
			putInt(r.slot(i)[8:], left)
			r.total -= used - left
			cost += used - left
		}
	}
	for r.count > 0 && r.used(r.count-1) == 0 {
		r.count--
	}
}

func (l *Limit) slidingWindow(c Charge, old []byte, now int64, out *Outcome) error {
	r := readRing(old)
	r.dropThrough(now - l.Period)
	start := len(out.State)
	switch {
	case c.Cost < 0:
		if c.Age < l.Period && r.count > 0 && r.time(r.count-1) >= now-c.Age {
			out.Changed, out.State = true, r.copyTo(out.State, r.count)
			r.refund(c.Cost, now-c.Age)
		}
	case l.neverFits(c):
		out.Limited = true
	case !c.Force && r.total > l.Size-c.Cost:
		out.Limited, out.RetryAfter = true, r.freedBy(l.Size-c.Cost)+l.Period-now
	case c.Peek:
	case r.total > math.MaxInt64-c.Cost:
		return ErrTooMuchDebt
	default:
		merge := r.count > 0 && r.time(r.count-1) >= now-now%(l.Period/100+1)
		need := r.count
		if !merge {
			need++
		}
		out.Changed, out.State = true, r.copyTo(out.State, need)
		r.charge(c.Cost, now, merge)
	}
	out.Remaining = max(l.Size-r.total, 0)
	if r.count > 0 {
		out.ResetAfter = r.time(r.count-1) + l.Period - now
	}
	if out.Changed {
		out.Expiry = now + out.ResetAfter
		header := out.State[start:]
		putInt(header, r.total)
		header[8], header[9] = byte(r.first), byte(r.count)
	}
	return nil
}
