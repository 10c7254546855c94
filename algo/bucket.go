package algo

import "math"

// bucketState is stored as three 8-byte times and an amount.
type bucketState struct {
	fullAt        int64 // when the last charge said that the bucket would be full; it is, whatever the rate
	chargedAt     int64
	reservedUntil int64  // when the last waiting reservation goes ahead
	spent         amount // tokens missing at chargedAt; above Size after a reservation or a Force
}

// bucket decides a token bucket. Each call refills from the last charge at the call's own rate.
func (l *Limit) bucket(c Charge, old []byte, now int64, out *Outcome) error {
	s := bucketState{fullAt: now, chargedAt: now}
	if len(old) > 0 && readInt(old) > now {
		s = bucketState{readInt(old), readInt(old[8:]), readInt(old[16:]), readAmount(old[24:])}
	}
	// In ticks of 1/Period tokens, a microsecond refills Count.
	spent := s.spent.ticks(l.Period).minus(mul(now-s.chargedAt, l.Count))
	if spent.isZero() {
		s.spent = amount{}
	}
	room, cost := mul(l.Size, l.Period), mul(c.Cost, l.Period)
	after, untilFull := spent.plus(cost), s.fullAt-now
	changes := !c.Peek
	var wait int64
	switch {
	case c.Cost < 0:
		// Tokens given back under a waiting reservation would go to two callers.
		after, changes = spent.minus(cost), untilFull > 0 && s.reservedUntil <= now
	case l.neverFits(c):
		out.Limited = true
	case !c.Force && room.less(after):
		patience := l.MaxWait
		if c.Block {
			patience = min(patience, MaxBlock)
		}
		if wait = after.minus(room).ceil(l.Count); wait > patience {
			out.Limited, out.RetryAfter = true, min(wait-patience, untilFull)
		}
	}
	if out.Limited || !changes {
		out.Remaining, out.ResetAfter = room.minus(spent).floor(l.Period), min(spent.ceil(l.Count), untilFull)
		return nil
	}

	refill := after.ceil(l.Count)
	if c.Cost < 0 {
		refill = min(refill, untilFull)
	} else if c.Force && refill > MaxRefill || mul(math.MaxInt64, l.Period).less(after) {
		return ErrTooMuchDebt
	}
	if wait > 0 {
		s.reservedUntil = max(s.reservedUntil, now+wait)
	}
	out.Remaining, out.ResetAfter, out.Wait = room.minus(after).floor(l.Period), refill, wait
	out.Changed, out.Expiry = true, now+refill
	out.State = appendInt(appendInt(appendInt(out.State, out.Expiry), now), s.reservedUntil)
	out.State = appendAmount(out.State, s.spent.moveTo(after, l.Period))
	return nil
}
