package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
)

func reclaim(s *Store, horizon int64) {
	s.SetHorizon(horizon)
	for more := true; more; {
		more = s.Reclaim()
	}
}

// saving is a snapshot on its way into a new store.
type saving struct {
	snapshot *Snapshot
	part     Part
	into     *Store
	want     model
	at       int64
}

func (s *saving) step(t *testing.T) (more bool) {
	more = s.snapshot.Collect(&s.part)
	if err := s.part.Emit(s.into.Apply); err != nil {
		t.Fatal(err)
	}
	return more
}

// A leader's sealed changes bring a follower to the same state, a rollback returns to the last
// commit, and a snapshot holds the moment that it was taken, whatever is written meanwhile.
func TestReplicationAgreesWithModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := &driver{T: t, random: rand.New(rand.NewPCG(seed, 1)), store: New(), model: model{}, now: 1, keys: []int{10, 200, 20000}[seed%3]}
			follower, committed, committedAt := New(), model{}, d.now
			var snapshot *saving
			work := func() {
				for range d.random.IntN(120) {
					d.now += d.random.Int64N(2)
					d.step()
				}
			}
			d.store.Speculate()
			for round := range 150 {
				work()
				changes, sealed, sealedAt := d.store.Seal(nil), maps.Clone(d.model), d.now
				if d.random.IntN(3) > 0 {
					work()
				}
				if d.random.IntN(8) == 0 {
					d.store.Rollback()
					committed.check(t, "after a rollback", d.store, committedAt)
					d.model, d.now = maps.Clone(committed), committedAt
					d.store.Speculate()
					continue
				}
				d.store.Commit()
				if err := follower.Apply(changes); err != nil {
					t.Fatal(err)
				}
				committed, committedAt = sealed, sealedAt
				for _, s := range []*Store{d.store, follower} {
					if s.SetHorizon(committedAt); d.random.IntN(3) == 0 {
						reclaim(s, committedAt)
					}
				}
				if round%10 == 0 {
					committed.check(t, "the follower", follower, committedAt)
				}
				if snapshot == nil && !d.store.Unsettled() {
					snapshot = &saving{snapshot: d.store.Snapshot(), into: New(), want: committed, at: committedAt}
				} else if snapshot != nil && !snapshot.step(t) {
					snapshot.want.check(t, "the snapshot", snapshot.into, snapshot.at)
					snapshot = nil
				}
			}
			d.model.check(t, "the leader", d.store, d.now)
		})
	}
}

func put(s *Store, key string, value []byte, expiry int64) {
	item := s.Find(0, []byte(key))
	item.Put(String, value, expiry)
}

func TestHotKeyCostsOneRecordABatch(t *testing.T) {
	s := New()
	s.Speculate()
	put(s, "hot", []byte("0"), Never)
	once := len(s.Seal(nil))
	s.Commit()
	for i := range 1000 {
		put(s, "hot", []byte{byte(i)}, Never)
	}
	if often := len(s.Seal(nil)); often != once {
		t.Errorf("1000 writes made %d bytes, and one made %d", often, once)
	}
}

func TestLargeValuesReplicateTheChange(t *testing.T) {
	s, value := New(), make([]byte, 100_000)
	put(s, "flat", value, Never)
	set := s.Find(0, []byte("set"))
	for i := range 10_000 {
		set.SetEntry(SortedSet, Entry{Member: []byte(strconv.Itoa(i)), Rank: int64(i)}, Never)
	}
	s.Speculate()
	value[50_000] = 1
	put(s, "flat", value, Never)
	set.SetEntry(SortedSet, Entry{Member: []byte("new")}, 99)
	set.RemoveRange(0, 5000)
	set.Rename([]byte("moved"))
	if size := len(s.Seal(nil)); size > 200 {
		t.Errorf("the change set has %d bytes", size)
	}
}

func TestWriteOverExpiredKeyReachesFollowerThatFreedIt(t *testing.T) {
	leader, follower, value := New(), New(), make([]byte, 500)
	for _, s := range []*Store{leader, follower} {
		put(s, "k", value, 10)
	}
	reclaim(follower, 10)
	leader.Speculate()
	leader.SetTime(10)
	put(leader, "k", value, 20)
	if err := follower.Apply(leader.Seal(nil)); err != nil {
		t.Fatal(err)
	}
	model{{0, "k"}: {kind: String, expiry: 20, flat: value}}.check(t, "the follower", follower, 10)
}

func TestExpiredKeysGiveTheirMemoryBack(t *testing.T) {
	const keys = 100_000
	s := New()
	put(s, "stays", nil, Never)
	for i := range keys {
		put(s, fmt.Sprintf("key:%010d", i), make([]byte, 8), 10)
	}
	if each := s.Bytes() / keys; each > 64 {
		t.Errorf("a 14-byte key with 8 bytes of state takes %d bytes", each)
	}
	reclaim(s, 9)
	if stored, _ := s.Stored(0); stored != keys+1 {
		t.Fatalf("%d keys are left before they expire", stored)
	}
	for range 10 {
		reclaim(s, 10)
	}
	if stored, expiring := s.Stored(0); stored != 1 || expiring != 0 || s.Bytes() > 16<<10 {
		t.Errorf("%d keys, %d expiring, %d bytes are left", stored, expiring, s.Bytes())
	}
}

func TestScanMissesNoKeyWhileTheTableGrowsAndShrinks(t *testing.T) {
	s, seen, added := New(), map[string]bool{}, 0
	for i := range 3000 {
		put(s, "stays"+strconv.Itoa(i), nil, Never)
	}
	for cursor, round := uint64(0), int64(1); cursor != 0 || round == 1; round++ {
		cursor = s.Scan(0, cursor, 200, func(key []byte, _ Kind) { seen[string(key)] = true })
		for range 1500 {
			added++
			put(s, strconv.Itoa(added), nil, round/10*10+10)
		}
		reclaim(s, round)
	}
	for i := range 3000 {
		if !seen["stays"+strconv.Itoa(i)] {
			t.Fatalf("key %d was missed", i)
		}
	}
}

func TestReadUnsettled(t *testing.T) {
	s := New()
	for _, key := range []string{"old", "changed", "deleted"} {
		put(s, key, nil, Never)
	}
	s.Speculate()
	expect := func(key string, want bool) {
		t.Helper()
		s.ReadUnsettled()
		if s.Find(0, []byte(key)); s.ReadUnsettled() != want {
			t.Errorf("reading %s: want unsettled %v", key, want)
		}
	}
	put(s, "changed", []byte("x"), Never)
	expect("changed", true)
	expect("old", false)
	expect("missing", false)
	item := s.Find(0, []byte("deleted"))
	item.Delete()
	s.Seal(nil)
	expect("changed", true)
	expect("deleted", true)
	s.Commit()
	expect("changed", false)
	expect("deleted", false)
}

func FuzzApply(f *testing.F) {
	d := &driver{random: rand.New(rand.NewPCG(1, 1)), store: New(), model: model{}, now: 1, keys: 4}
	d.store.Speculate()
	for range 200 {
		d.step()
	}
	f.Add(d.store.Seal(nil))
	f.Fuzz(func(t *testing.T, changes []byte) {
		s := New()
		if s.Apply(changes) != nil {
			return
		}
		copied := &saving{snapshot: s.Snapshot(), into: New()}
		for more := true; more; {
			more = copied.step(t)
		}
		for space := range Space(spaceCount) {
			if got, want := copied.into.Count(space), s.Count(space); got != want {
				t.Errorf("space %d has %d keys after a snapshot, and %d before", space, got, want)
			}
		}
	})
}
