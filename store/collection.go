package store

import (
	"bytes"
	"cmp"
	"iter"
)

// Entry is an element of a collection. Every collection is its entries in order of Rank, then
// Member: a sorted set ranks by score, a hash by arrival, a list by position and holders by expiry.
//
// Members are unique, except in a List, whose entries have no member and unique ranks. The bytes of
// an entry that the store returns are read-only, and good until the key's next write.
type Entry struct {
	Member []byte
	Value  []byte
	Rank   int64
	Weight int64 // not negative; the collection keeps the sum
}

func compareEntries(a, b *Entry) int {
	if a.Rank != b.Rank {
		return cmp.Compare(a.Rank, b.Rank)
	}
	return bytes.Compare(a.Member, b.Member)
}

// The methods in this file are for an item that is a collection, or missing, which reads as empty.

// Len counts the entries.
func (it *Item) Len() int {
	if it.tree != nil {
		return it.tree.ordered.Len()
	}
	count, _ := packed(it.Value).totals()
	return count
}

// Weight sums the entries' weights.
func (it *Item) Weight() int64 {
	if it.tree != nil {
		return it.tree.weight
	}
	_, weight := packed(it.Value).totals()
	return weight
}

// Lookup finds a member's entry.
func (it *Item) Lookup(member []byte) (Entry, bool) {
	if it.tree != nil {
		return it.tree.lookup(member)
	}
	return packed(it.Value).lookup(member)
}

// At returns the entry at an index, from 0 and below Len.
func (it *Item) At(index int) Entry {
	if it.tree != nil {
		return *it.tree.at(index)
	}
	var entry Entry
	packed(it.Value).skip(index).decode(&entry)
	return entry
}

// Search counts the entries that rank below rank, which is the index of the first that does not.
func (it *Item) Search(rank int64) int {
	if it.tree != nil {
		return it.tree.search(rank)
	}
	return packed(it.Value).search(rank)
}

// Ascend yields the entries from an index upwards. The key must not be written meanwhile.
func (it *Item) Ascend(from int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if it.tree != nil {
			it.tree.ascend(from, yield)
		} else {
			packed(it.Value).skip(from).ascend(yield)
		}
	}
}

// Descend yields the entries from an index downwards. The key must not be written meanwhile.
func (it *Item) Descend(from int) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if it.tree != nil {
			it.tree.descend(from, yield)
		} else {
			packed(it.Value).descend(from, yield)
		}
	}
}

// SetEntry stores a copy of an entry in place of any with its member, and sets the key's expiry:
// pass it.Expiry to keep it. A missing key becomes a collection of this kind.
func (it *Item) SetEntry(kind Kind, entry Entry, expiry int64) {
	if expiry <= it.store.now {
		it.Delete()
		return
	}
	if it.tree == nil {
		if len(entry.Member) <= maxPackedField && len(entry.Value) <= maxPackedField {
			it.store.scratch = packed(it.Value).appendWith(it.store.scratch[:0], &entry, kind != List)
			if len(it.store.scratch) <= maxPackedBytes {
				it.Put(kind, it.store.scratch, expiry)
				return
			}
		}
		it.unpack(kind, expiry)
	}
	owned := own(&entry)
	if old := it.tree.members[string(entry.Member)]; old != nil {
		it.editTree(old, false)
	}
	it.editTree(owned, true)
	if expiry != it.Expiry {
		it.SetExpiry(expiry)
	}
}

// RemoveMember removes a member's entry, and reports whether it was there. A collection's key goes
// with its last entry.
func (it *Item) RemoveMember(member []byte) bool {
	if it.tree == nil {
		before, after, found := packed(it.Value).cut(member)
		if found {
			it.repack(before, after)
		}
		return found
	}
	entry := it.tree.members[string(member)]
	if entry == nil {
		return false
	}
	if it.Len() == 1 {
		return it.Delete()
	}
	it.editTree(entry, false)
	return true
}

// RemoveRange removes the entries from one index up to, but not including, another.
func (it *Item) RemoveRange(from, to int) {
	switch {
	case from >= to:
	case it.tree == nil:
		rest := packed(it.Value).skip(from)
		it.repack(it.Value[:len(it.Value)-len(rest)], rest.skip(to-from))
	case to-from == it.Len():
		it.Delete()
	default:
		t := it.beginWrite()
		if journal := it.store.open; journal != nil {
			journal.recordRemoveRange(it, from, to)
		}
		t.removeRange(it.place, from, to)
	}
}

func (it *Item) repack(before, after []byte) {
	if len(before)+len(after) == 0 {
		it.Delete()
		return
	}
	it.store.scratch = append(append(it.store.scratch[:0], before...), after...)
	it.Put(it.Kind, it.store.scratch, it.Expiry)
}

// unpack turns a packed collection into a tree.
func (it *Item) unpack(kind Kind, expiry int64) {
	large := newTree(kind)
	for entry := range packed(it.Value).ascend {
		large.insert(own(&entry))
	}
	it.replace(&content{kind: kind, expiry: expiry, tree: large})
}

// editTree inserts an entry that the tree may keep, or removes one that it has.
func (it *Item) editTree(entry *Entry, insert bool) {
	t := it.beginWrite()
	if journal := it.store.open; journal != nil {
		journal.recordEdit(it, entry, insert)
	}
	t.editTree(it.place, entry, insert)
}
