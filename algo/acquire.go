package algo

// Held sums up the holders of a key whose slots have not expired, as one caller sees them.
type Held struct {
	Own        int64 // the cost that the caller holds, or 0
	OwnExpiry  int64
	Others     int   // how many others hold a slot
	OthersCost int64 // what they hold together
	OthersLast int64 // the latest of their expiries, or 0
}

// Acquire decides a call to an Acquire. If it admits a call that is not a peek, the caller's slot now holds
// c.Cost until slotExpiry, and the key expires ResetAfter from now.
//
// A holder that asks for no more than it has is renewed under any limit. One that asks for more needs room beside the others.
//
// The slot's ttl starts after wait. freedAt is called only for a refusal. It returns the expiry by which the others
// have given up at least cost, or OthersLast if the first MaxRetryScan of them to expire hold less than that.
func (l *Limit) Acquire(c Charge, h Held, now, wait int64, freedAt func(cost int64) int64) (v Verdict, slotExpiry int64, err error) {
	v = Verdict{Limit: l.Size, RetryAfter: None}
	switch {
	case c.Cost <= h.Own:
	case l.neverFits(c):
		v.Limited = true
	case h.OthersCost+c.Cost > l.Size:
		v.Limited, v.RetryAfter = true, freedAt(h.OthersCost+c.Cost-l.Size)-now
	case h.Others >= MaxHolders && !c.Peek:
		return v, 0, ErrTooManyHolders
	}
	if !v.Limited && !c.Peek {
		h.Own, h.OwnExpiry = c.Cost, now+wait+l.Period
	}
	v.Remaining = max(l.Size-h.OthersCost-h.Own, 0)
	v.ResetAfter = max(h.OthersLast, h.OwnExpiry, now) - now
	return v, h.OwnExpiry, nil
}
