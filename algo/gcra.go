package algo

// gcra decides a Throttle or a Leaky.
//
// The state is one amount: the time at which the debt is paid, or the queue has drained. A token is
// Period/Count of debt, and a call fits while the debt with its cost is at most Size tokens. The two differ
// only in that a Leaky's caller waits out the debt that it found.
func (l *Limit) gcra(c Charge, old []byte, now int64, out *Outcome) {
	var debt amount
	if len(old) > 0 {
		if due := readAmount(old); due.whole >= now {
			debt = amount{due.whole - now, due.num, due.den}
		}
	}
	// In ticks of 1/Count microseconds, a token is Period.
	owed, room, cost := debt.ticks(l.Count), mul(l.Size, l.Period), mul(c.Cost, l.Period)
	after := owed.plus(cost)
	var retry int64
	switch {
	case c.Cost < 0:
		after = owed.minus(cost)
	case l.neverFits(c):
		retry = None
	default:
		if room.less(after) {
			retry = after.minus(room).ceil(l.Count)
		}
		if c.Block {
			retry = max(retry, debt.ceil()-MaxBlock)
		}
	}

	if retry != 0 {
		out.Limited, out.RetryAfter = true, retry
	} else if !c.Peek && after != owed {
		if l.Kind == Leaky {
			out.Wait = debt.ceil()
		}
		owed, debt = after, debt.moveTo(after, l.Count)
		out.Changed, out.Expiry = true, now+debt.ceil()
		// A key that has had a fraction keeps room for one, so that its length is steady.
		if debt.num == 0 && len(old) <= 8 {
			out.State = appendInt(out.State, now+debt.whole)
		} else {
			out.State = appendAmount(out.State, amount{now + debt.whole, debt.num, debt.den})
		}
	}
	out.Remaining, out.ResetAfter = room.minus(owed).floor(l.Period), debt.ceil()
}
