package store

import (
	"sort"
	"unsafe"

	"github.com/tidwall/btree"
)

// What a tree and each of its entries take beyond the entries' own bytes.
const (
	treeOverheadBytes  = 512
	entryOverheadBytes = 136
)

// ranked repeats an entry's rank beside the pointer, so that most comparisons stay in the node.
type ranked struct {
	rank  int64
	entry *Entry
}

func rankedLess(a, b ranked) bool {
	if a.rank != b.rank {
		return a.rank < b.rank
	}
	return a.entry != b.entry && compareEntries(a.entry, b.entry) < 0
}

// tree is a large collection. Its entries never change, so copies and the journal can share them.
type tree struct {
	ordered *btree.BTreeG[ranked]
	members map[string]*Entry // nil in a list
	weight  int64
	bytes   int64
}

func newTree(kind Kind) *tree {
	t := &tree{ordered: btree.NewBTreeGOptions(rankedLess, btree.Options{NoLocks: true}), bytes: treeOverheadBytes}
	if kind != List {
		t.members = map[string]*Entry{}
	}
	return t
}

// own copies an entry into memory that a tree may keep.
func own(entry *Entry) *Entry {
	split := len(entry.Member)
	data := append(append(make([]byte, 0, split+len(entry.Value)), entry.Member...), entry.Value...)
	return &Entry{Member: data[:split:split], Value: data[split:], Rank: entry.Rank, Weight: entry.Weight}
}

func entryBytes(entry *Entry) int64 {
	return int64(entryOverheadBytes + len(entry.Member) + len(entry.Value))
}

func (t *tree) insert(entry *Entry) {
	t.ordered.Load(ranked{entry.Rank, entry}) // Load is Set with a short cut for a new last entry
	if t.members != nil {
		t.members[unsafe.String(unsafe.SliceData(entry.Member), len(entry.Member))] = entry
	}
	t.weight += entry.Weight
	t.bytes += entryBytes(entry)
}

// remove takes out the entry with this one's rank and member, if there is one.
func (t *tree) remove(like *Entry) {
	if removed, found := t.ordered.Delete(ranked{like.Rank, like}); found {
		t.forget(removed.entry)
	}
}

func (t *tree) forget(entry *Entry) {
	delete(t.members, string(entry.Member))
	t.weight -= entry.Weight
	t.bytes -= entryBytes(entry)
}

func (t *tree) lookup(member []byte) (Entry, bool) {
	if entry := t.members[string(member)]; entry != nil {
		return *entry, true
	}
	return Entry{}, false
}

func (t *tree) at(index int) *Entry {
	item, _ := t.ordered.GetAt(index)
	return item.entry
}

// search gallops from the front, since limiters mostly ask how few entries have aged out.
func (t *tree) search(rank int64) int {
	if last, _ := t.ordered.Max(); last.rank < rank {
		return t.ordered.Len()
	}
	reached := func(index int) bool {
		item, found := t.ordered.GetAt(index)
		return !found || item.rank >= rank
	}
	low, high := 0, 0
	for !reached(high) {
		low, high = high+1, 4*high+1
	}
	return low + sort.Search(high-low, func(i int) bool { return reached(low + i) })
}

func (t *tree) ascend(from int, yield func(Entry) bool) {
	if pivot, found := t.ordered.GetAt(from); found {
		t.ordered.Ascend(pivot, func(item ranked) bool { return yield(*item.entry) })
	}
}

func (t *tree) descend(from int, yield func(Entry) bool) {
	if pivot, found := t.ordered.GetAt(min(from, t.ordered.Len()-1)); found {
		t.ordered.Descend(pivot, func(item ranked) bool { return yield(*item.entry) })
	}
}

// editTree inserts an entry into the tree at p, or removes one.
func (t *table) editTree(p place, entry *Entry, insert bool) {
	t.preserve(p.segment, p.record)
	_, large := p.segment.value(p.record)
	before := large.bytes
	if insert {
		large.insert(entry)
	} else {
		large.remove(entry)
	}
	t.account(large.bytes - before)
}

func (t *table) removeRange(p place, from, to int) {
	t.preserve(p.segment, p.record)
	_, large := p.segment.value(p.record)
	before := large.bytes
	for range to - from {
		removed, _ := large.ordered.DeleteAt(from)
		large.forget(removed.entry)
	}
	t.account(large.bytes - before)
}
