package command

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/algo"
)

// slotModel is CL.ACQUIRE as the reference words it. It shares no code with the limiter.
type slotModel map[string]modelSlot

type modelSlot struct{ expiry, cost int64 }

// heldAt sums the slots that are live at a time, leaving out one holder's.
func (m slotModel) heldAt(at int64, except string) (cost int64) {
	for holder, slot := range m {
		if slot.expiry > at && holder != except {
			cost += slot.cost
		}
	}
	return cost
}

// expiries lists when the slots end, in order, leaving out one holder's.
func (m slotModel) expiries(except string) (times []int64) {
	for holder, slot := range m {
		if holder != except {
			times = append(times, slot.expiry)
		}
	}
	slices.Sort(times)
	return times
}

func (m slotModel) untilEmpty(now int64) int64 { return slices.Max(append(m.expiries(""), now)) - now }

// acquire returns the reply, and the retry in microseconds.
func (m slotModel) acquire(now, limit, ttl int64, holder string, cost int64) (reply string, retry int64) {
	asked, limited, retry := max(cost, 1), 0, int64(algo.None)
	fitsAt := func(at int64) bool { return asked <= limit-m.heldAt(at, holder) }
	if asked > m[holder].cost && !fitsAt(now) {
		limited = 1
		times := m.expiries(holder)
		if at := slices.IndexFunc(times, fitsAt); at >= 0 {
			retry = times[at] - now
		}
	} else if cost > 0 {
		m[holder] = modelSlot{now + ttl, cost}
	}
	return fmt.Sprint(limited, limit, max(limit-m.heldAt(now, ""), 0), algo.Millis(retry), algo.Millis(m.untilEmpty(now)), 0), retry
}

func TestSlotsMatchTheModel(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		upTo := func(most int64) int64 {
			return []int64{most, 1 + random.Int64N(min(most, 12)), 1 + random.Int64N(max(most>>random.IntN(40), 1))}[min(random.IntN(5), 2)]
		}
		r, model := newLimitRig(t), slotModel{}
		// Few holders are stored packed, and many as a tree. With these, a retry is always exact.
		holders := []int{2, 6, algo.MaxRetryScan}[seed%3]
		name := strings.Repeat("h", int(seed%5)*40)
		var limit, ttl int64
		for step := range 400 {
			if step == 0 || random.IntN(25) == 0 {
				limit, ttl = upTo(algo.MaxSize+1)-1, upTo(algo.MaxPeriod)
			}
			now, holder := r.store.Now(), name+strconv.Itoa(random.IntN(holders))
			maps.DeleteFunc(model, func(_ string, slot modelSlot) bool { return slot.expiry <= now })
			cost := []int64{0, 1, model[holder].cost, upTo(limit/int64(holders) + 1), upTo(limit + 1), upTo(math.MaxInt64)}[random.IntN(6)]
			line := fmt.Sprintf("CL.ACQUIRE k %d %d.%06d %s COST %d", limit, ttl/algo.Second, ttl%algo.Second, holder, cost)
			want, retry := "0", int64(algo.None)
			var changes bool
			if random.IntN(6) > 0 {
				want, retry = model.acquire(now, limit, ttl, holder, cost)
				changes = want[0] == '0' && cost > 0
			} else if line, changes = "CL.RELEASE k "+holder, model[holder].cost > 0; changes {
				want = "1"
				delete(model, holder)
			}

			watch := r.store.Watch(0, []byte("k"))
			r.script(line + " => " + want)
			r.wantTTL("k", time.Duration(model.untilEmpty(now))*time.Microsecond)
			if changed := r.store.Changed(0, []byte("k"), watch); changed != changes {
				t.Errorf("%s: a WATCH saw a change: %v", line, changed)
			}
			if retry > 0 && random.IntN(8) == 0 {
				r.pass(retry)
				model.acquire(now+retry, limit, ttl, holder, cost)
				r.script(line + " => 0 ...")
			} else {
				r.pass([]int64{0, 0, random.Int64N(ttl/int64(holders) + 1), max(retry-1, 0)}[random.IntN(7)%4])
			}
			if t.Failed() {
				t.Fatalf("seed %d, step %d", seed, step)
			}
		}
	}
}

func TestACallPassesOverOnlySoManyExpiredSlots(t *testing.T) {
	for expired, wantStored := range map[int]int{algo.MaxExpiredKept: algo.MaxExpiredKept + 1, algo.MaxExpiredKept + 1: 1} {
		r := newLimitRig(t)
		r.do("CL.ACQUIRE k 999 1m keeper")
		for i := range expired {
			r.do(fmt.Sprintf("CL.ACQUIRE k 999 1s h%d", i))
		}
		r.script("+1s\nCL.ACQUIRE k 1 1s new => 1 1 0 59000 59000 0")
		if holders := r.store.Find(0, []byte("k")); holders.Len() != wantStored {
			t.Errorf("%d slots are stored after a refusal with %d expired, want %d", holders.Len(), expired, wantStored)
		}
		r.script("CL.ACQUIRE k 2 1s new => 0 2 0 -1 59000 0")
		if holders := r.store.Find(0, []byte("k")); holders.Len() != 2 {
			t.Errorf("%d slots are stored after a charge, want 2", holders.Len())
		}
	}
}
