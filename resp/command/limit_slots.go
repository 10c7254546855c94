package command

import (
	"bytes"

	"sluice/algo"
	"sluice/store"
)

// The holders of a CL.ACQUIRE key are a collection: a holder's rank is its expiry, and its weight its cost.

// dropExpiredSlots removes slots that no longer count. Every call does so, even a refused one, so that none is passed over twice.
func dropExpiredSlots(holders *store.Item, now int64) {
	holders.RemoveRange(0, holders.Search(now+1))
}

func (p *pendingLimit) decideSlot(l *KeyedLimit, now, wait int64) (err error) {
	holders := &p.item
	dropExpiredSlots(holders, now)
	held := algo.Held{Others: holders.Len(), OthersCost: holders.Weight()}
	if own, found := holders.Lookup(l.Holder); found {
		held = algo.Held{Own: own.Weight, OwnExpiry: own.Rank, Others: held.Others - 1, OthersCost: held.OthersCost - own.Weight}
	}
	if held.Others > 0 {
		last := holders.At(holders.Len() - 1)
		if bytes.Equal(last.Member, l.Holder) {
			last = holders.At(holders.Len() - 2)
		}
		held.OthersLast = last.Rank
	}

	p.Verdict, p.slotExpiry, err = l.Acquire(l.Charge, held, now, wait, func(cost int64) int64 {
		return slotsFreedAt(holders, l.Holder, cost, held.OthersLast)
	})
	p.Changed, p.grows, p.Expiry = !p.Limited && !l.Charge.Peek, held.Own == 0, now+p.ResetAfter
	return err
}

// slotsFreedAt returns when holders other than the caller will have given up cost, or last if that is too far to look.
func slotsFreedAt(holders *store.Item, caller []byte, cost, last int64) int64 {
	seen := 0
	for slot := range holders.Ascend(0) {
		if bytes.Equal(slot.Member, caller) {
			continue
		}
		if cost -= slot.Weight; cost <= 0 {
			return slot.Rank
		}
		if seen++; seen == algo.MaxRetryScan {
			break
		}
	}
	return last
}

func releaseSlot(c *Context) {
	key, holder, err := ParseRelease(c.Args[1:])
	if err != nil {
		c.Out.Error(err.Error())
		return
	}
	holders := c.find(key)
	if !c.holds(&holders, store.Holders) {
		return
	}
	dropExpiredSlots(&holders, c.Store.Now())
	freed := holders.RemoveMember(holder)
	if freed && holders.Exists() {
		if last := holders.At(holders.Len() - 1).Rank; last != holders.Expiry {
			holders.SetExpiry(last)
		}
	}
	c.Out.Flag(freed)
}
