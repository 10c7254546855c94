package store

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type modelKey struct {
	space Space
	key   string
}

type modelValue struct {
	kind    Kind
	expiry  int64
	flat    []byte
	entries []Entry
}

// model is a store written plainly. Its values are replaced, never changed, so a shallow copy is one.
type model map[modelKey]modelValue

func (v modelValue) String() string {
	return fmt.Sprintf("kind %d, expiry %d, %q, %v", v.kind, v.expiry, v.flat, v.entries)
}

func (v modelValue) equal(other modelValue) bool {
	return v.kind == other.kind && v.expiry == other.expiry && bytes.Equal(v.flat, other.flat) &&
		slices.EqualFunc(v.entries, other.entries, sameEntry)
}

func sameEntry(a, b Entry) bool {
	return compareEntries(&a, &b) == 0 && a.Weight == b.Weight && bytes.Equal(a.Value, b.Value)
}

func valueOf(item *Item) modelValue {
	if !item.Kind.IsCollection() {
		return modelValue{kind: item.Kind, expiry: item.Expiry, flat: item.Value}
	}
	return modelValue{kind: item.Kind, expiry: item.Expiry, entries: slices.Collect(item.Ascend(0))}
}

// check fails unless the store's live keys are the model's, and its accounts add up.
func (m model) check(t *testing.T, what string, s *Store, now int64) {
	t.Helper()
	s.SetTime(now)
	var live [spaceCount]int
	for key, want := range m {
		if want.expiry > now {
			live[key.space]++
			item := s.Find(key.space, []byte(key.key))
			if got := valueOf(&item); !got.equal(want) {
				t.Fatalf("%s: key %.40q holds\n%v\nwant\n%v", what, key.key, got, want)
			}
		}
	}
	var total int64
	for space, table := range s.tables {
		if got := s.Count(Space(space)); got != live[space] {
			t.Fatalf("%s: space %d has %d keys, want %d", what, space, got, live[space])
		}
		for _, g := range slices.Compact(slices.Clone(table.directory)) {
			total += g.bytes()
			for _, b := range g.boxes {
				if b != nil {
					total += b.bytes()
				}
			}
		}
	}
	if s.Bytes() != total {
		t.Fatalf("%s: Bytes is %d, and its parts add up to %d", what, s.Bytes(), total)
	}
}

// driver makes the same random change to a store and a model.
type driver struct {
	*testing.T
	random *rand.Rand
	store  *Store
	model  model
	now    int64
	keys   int
}

func (d *driver) text(sizes ...int) []byte {
	text := make([]byte, d.random.IntN(sizes[d.random.IntN(len(sizes))]+1))
	for i := range text {
		text[i] = byte('a' + d.random.IntN(3))
	}
	return text
}

func (d *driver) key() modelKey {
	number := d.random.IntN(d.keys)
	if d.random.IntN(2) == 0 {
		number %= 8
	}
	return modelKey{Space(number % 2), fmt.Sprintf("%0*d", 1+number%7/6*300, number)}
}

func (d *driver) expiry() int64 {
	return []int64{Never, Never, d.now + 1e6, d.now + d.random.Int64N(100), d.now + 1000}[d.random.IntN(5)]
}

func (d *driver) set(key modelKey, value modelValue) {
	if value.expiry <= d.now || value.kind == None || value.kind.IsCollection() && len(value.entries) == 0 {
		delete(d.model, key)
	} else {
		d.model[key] = value
	}
}

func (d *driver) step() {
	d.store.SetTime(d.now)
	key := d.key()
	item, value := d.store.Find(key.space, []byte(key.key)), d.model[key]
	if value.expiry <= d.now {
		value = modelValue{expiry: Never}
	}
	if got := valueOf(&item); !got.equal(value) {
		d.Fatalf("key %.40q holds\n%v\nwant\n%v", key.key, got, value)
	}
	switch choice := d.random.IntN(1000); {
	case choice == 0 && d.random.IntN(10) == 0:
		d.store.Flush(key.space)
		maps.DeleteFunc(d.model, func(k modelKey, _ modelValue) bool { return k.space == key.space })
		return
	case choice < 20:
		item.Delete()
		value.kind = None
	case choice < 50:
		value.expiry = d.expiry()
		item.SetExpiry(value.expiry)
	case choice < 70:
		if target := d.key(); target.space == key.space && target != key && item.Exists() {
			item.Rename([]byte(target.key))
			d.set(target, value)
			value.kind = None
		}
	case value.kind.IsCollection() && choice < 990 || value.kind == None && choice < 300:
		value = d.edit(&item, value)
	case len(value.flat) > 0 && choice < 700: // a small change, which replicates as a patch
		value.flat = append(bytes.Clone(value.flat[:len(value.flat)-d.random.IntN(2)]), d.text(0, 0, 20)...)
		if len(value.flat) > 0 {
			value.flat[d.random.IntN(len(value.flat))]++
		}
		item.Put(value.kind, value.flat, value.expiry)
	default:
		value = modelValue{kind: []Kind{String, Window}[d.random.IntN(2)], expiry: d.expiry(), flat: d.text(8, 8, 8, 200, 3000)}
		item.Put(value.kind, value.flat, value.expiry)
	}
	d.set(key, value)
}

func (d *driver) edit(item *Item, value modelValue) modelValue {
	if value.kind == None {
		value.kind = Hash + Kind(d.random.IntN(4))
	}
	entries := slices.Clone(value.entries)
	entry := Entry{Member: d.text(4, 4, 4, 4, 4, 4, 4, 300), Value: d.text(0, 10), Rank: d.random.Int64N(40) - 20, Weight: d.random.Int64N(70000)}
	if value.kind == List {
		entry.Member, entry.Rank = nil, d.random.Int64()
	}
	at := slices.IndexFunc(entries, func(e Entry) bool { return value.kind != List && bytes.Equal(e.Member, entry.Member) })
	d.checkReads(item, entries, entry.Rank)
	if found, ok := item.Lookup(entry.Member); value.kind != List && (ok != (at >= 0) || ok && !sameEntry(found, entries[at])) {
		d.Fatalf("Lookup(%q) = %v, %v in %v", entry.Member, found, ok, entries)
	}
	switch choice := d.random.IntN(30); {
	case choice == 0:
		from := d.random.IntN(len(entries) + 1)
		to := from + d.random.IntN(len(entries)-from+1)
		item.RemoveRange(from, to)
		entries = slices.Delete(entries, from, to)
	case choice < 5 && value.kind != List:
		if item.RemoveMember(entry.Member) != (at >= 0) {
			d.Fatalf("RemoveMember(%q) in %v", entry.Member, entries)
		}
		if at >= 0 {
			entries = slices.Delete(entries, at, at+1)
		}
	default:
		if choice == 5 {
			value.expiry = d.expiry()
		}
		item.SetEntry(value.kind, entry, value.expiry)
		if at >= 0 {
			entries = slices.Delete(entries, at, at+1)
		}
		entries = append(entries, entry)
		slices.SortFunc(entries, func(a, b Entry) int { return compareEntries(&a, &b) })
	}
	value.entries = entries
	return value
}

func (d *driver) checkReads(item *Item, entries []Entry, rank int64) {
	var weight int64
	below := 0
	for _, entry := range entries {
		if weight += entry.Weight; entry.Rank < rank {
			below++
		}
	}
	if item.Len() != len(entries) || item.Weight() != weight || item.Search(rank) != below {
		d.Fatalf("Len %d, Weight %d, Search(%d) %d of %v", item.Len(), item.Weight(), rank, item.Search(rank), entries)
	}
	if len(entries) == 0 {
		return
	}
	from := d.random.IntN(len(entries))
	down := slices.Collect(item.Descend(from))
	slices.Reverse(down)
	if !sameEntry(item.At(from), entries[from]) || !slices.EqualFunc(down, entries[:from+1], sameEntry) ||
		!slices.EqualFunc(slices.Collect(item.Ascend(from)), entries[from:], sameEntry) {
		d.Fatalf("reading from %d of %v", from, entries)
	}
}
