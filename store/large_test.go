package store

import (
	"bytes"
	"runtime"
	"strconv"
	"testing"
)

const (
	largeValues     = 32
	largeValueBytes = 1 << 20
)

func largeValue(i int) []byte { return bytes.Repeat([]byte{byte(i)}, largeValueBytes) }

func storeOfLargeValues() *Store {
	s := New()
	for i := range largeValues {
		put(s, strconv.Itoa(i), largeValue(i), Never)
	}
	return s
}

func checkLargeValues(t *testing.T, s *Store) {
	t.Helper()
	for i := range largeValues {
		if item := s.Find(0, []byte(strconv.Itoa(i))); !bytes.Equal(item.Value, largeValue(i)) {
			t.Fatalf("key %d holds %d other bytes", i, len(item.Value))
		}
	}
}

func TestSnapshotOfLargeValuesComesInSmallPieces(t *testing.T) {
	const most = 3 * largeValueBytes
	for _, overwritten := range []int{0, largeValues / 2} {
		s, restored := storeOfLargeValues(), New()
		snapshot := s.Snapshot()
		for i := range overwritten {
			put(s, strconv.Itoa(i), nil, Never)
		}
		var part Part
		for more := true; more; {
			if more = snapshot.Collect(&part); len(part.changes) > most+overwritten*largeValueBytes {
				t.Errorf("one step holds %d bytes", len(part.changes))
			}
			err := part.Emit(func(changes []byte) error {
				if len(changes) > most || len(changes) == 0 {
					t.Errorf("one change set has %d bytes", len(changes))
				}
				return restored.Apply(changes)
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		checkLargeValues(t, restored)
	}
}

// One short DEL or MSET can drop every value, and must not need their memory over again.
func TestUndoKeepsDroppedValuesWithoutCopyingThem(t *testing.T) {
	s, follower := storeOfLargeValues(), storeOfLargeValues()
	s.Speculate()
	shorter := bytes.Repeat([]byte("short"), 400)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range largeValues {
		if item := s.Find(0, []byte(strconv.Itoa(i))); i%3 == 0 {
			item.Delete()
		} else {
			item.Put(String, shorter[:len(shorter)*(i%3-1)], Never)
		}
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > largeValueBytes {
		t.Errorf("dropping the values took %d more bytes", used)
	}
	put(s, "2", largeValue(2), Never) // a patch against the value that was set aside
	if err := follower.Apply(s.Seal(nil)); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string][]byte{"0": nil, "1": nil, "2": largeValue(2), "5": shorter} {
		if item := follower.Find(0, []byte(key)); !bytes.Equal(item.Value, want) {
			t.Errorf("the follower's key %s has %d bytes, want %d", key, len(item.Value), len(want))
		}
	}
	s.Rollback()
	checkLargeValues(t, s)
}
