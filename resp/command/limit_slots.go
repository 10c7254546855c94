package command

import (
	"bytes"

	"sluice/algo"
	"sluice/store"
)

// The holders of a CL.ACQUIRE key are a collection: a holder's rank is its expiry, and its weight its cost.

// passExpiredSlots returns how many slots at the front no longer count, and their cost. They are left for the next call
// that changes the key, since a WATCH would see them go, unless there are too many to pass over at every call.
func passExpiredSlots(holders *store.Item, now int64) (count int, cost int64) {
	if count = holders.Search(now + 1); count == 0 || count > algo.MaxExpiredKept {
		holders.RemoveRange(0, count)
		return 0, 0
	}
	for slot := range holders.Ascend(0) {
		if slot.Rank > now {
			break
		}
		cost += slot.Weight
	}
	return count, cost
}

func (p *pendingLimit) decideSlot(l *KeyedLimit, now, wait int64) (err error) {
	holders := &p.item
	expired, expiredCost := passExpiredSlots(holders, now)
	held := algo.Held{Others: holders.Len() - expired, OthersCost: holders.Weight() - expiredCost}
	if own, found := holders.Lookup(l.Holder); found && own.Rank > now {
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
		return slotsFreedAt(holders, expired, l.Holder, cost, held.OthersLast)
	})
	p.Changed, p.grows, p.Expiry = !p.Limited && !l.Charge.Peek, held.Own == 0, now+p.ResetAfter
	p.expiredSlots = expired
	return err
}

// slotsFreedAt returns when holders other than the caller will have given up cost, or last if that is too far to look.
func slotsFreedAt(holders *store.Item, firstLive int, caller []byte, cost, last int64) int64 {
	seen := 0
	for slot := range holders.Ascend(firstLive) {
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
	slot, found := holders.Lookup(holder)
	if !found || slot.Rank <= c.Store.Now() {
		c.Out.Flag(false)
		return
	}
	holders.RemoveRange(0, holders.Search(c.Store.Now()+1))
	if holders.RemoveMember(holder); holders.Exists() {
		if last := holders.At(holders.Len() - 1).Rank; last != holders.Expiry {
			holders.SetExpiry(last)
		}
	}
	c.Out.Flag(true)
}
