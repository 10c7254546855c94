package store

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
)

// layout is what a store's tables share.
type layout struct {
	seed    maphash.Seed
	horizon int64
	moves   uint64 // changes whenever a place may have become stale
	bytes   int64
}

func (l *layout) hash(key []byte) uint64 { return maphash.Bytes(l.seed, key) }

// table is one space's keys, as an extendible hash table: the leading bits of a hash choose a
// segment. It grows and shrinks a segment at a time, so no write waits for a large rehash.
type table struct {
	*layout
	directory []*segment // empty until the first write
	depth     uint8

	count, expiring int
	bytes           int64

	snapshot *Snapshot // the one being taken, if any
	saved    byte      // the savedFlag of records that it has, or must not have
}

func newTable(l *layout) *table { return &table{layout: l} }

// place is where a key is. The record is nil for a key that is not there.
type place struct {
	segment *segment
	record  record
	slot    uint32
}

func (t *table) segmentFor(hash uint64) *segment { return t.directory[hash>>32>>(32-t.depth)] }

func (t *table) locate(hash uint64, key []byte) place {
	if t.count == 0 {
		return place{}
	}
	g := t.segmentFor(hash)
	slot, r := g.find(hash, key)
	return place{segment: g, record: r, slot: slot}
}

func (t *table) account(change int64) {
	t.bytes += change
	t.layout.bytes += change
}

// write makes the key at p hold c, and returns its place.
func (t *table) write(p place, hash uint64, key []byte, c *content) place {
	needed := recordSize(len(key) + len(c.flat))
	size, boxed := needed, c.tree != nil || len(key) > maxInlineKey || needed > maxInlineRecord
	if boxed {
		size = boxedBytes
	} else if p.record != nil {
		size = p.record.sizeFor(needed, c.kind)
	}
	if p.record != nil && p.record.boxed() == boxed && p.record.size() == size {
		t.preserve(p.segment, p.record)
		t.countExpiry(p.record.expiry(), -1)
	} else {
		p = t.relocate(p, hash, key, size, boxed)
	}

	r, flags := p.record, byte(c.kind)|t.saved
	if boxed {
		flags |= boxedFlag
		t.fillBox(p.segment.boxes[r.boxNumber()], c)
	} else {
		r.setLengths(len(c.flat), needed, size)
		copy(r[headerBytes+len(key):], c.flat)
	}
	r[12] = flags
	binary.LittleEndian.PutUint64(r, uint64(c.expiry))
	t.countExpiry(c.expiry, 1)
	p.segment.soonest = min(p.segment.soonest, c.expiry)
	return p
}

// relocate gives the key a new record in place of any old one, and keeps its journal slot.
func (t *table) relocate(p place, hash uint64, key []byte, size int, boxed bool) place {
	var journalSlot uint32
	if p.record != nil {
		journalSlot = p.record.slot()
		t.erase(p)
	}
	g := t.makeRoom(hash, size)
	slot, r := g.add(uint32(hash)&tagMask, size)
	r.setSlot(journalSlot)
	if boxed {
		b := &box{key: bytes.Clone(key)}
		binary.LittleEndian.PutUint16(r[14:], boxedBytes-headerBytes)
		g.attach(r, b)
		t.account(b.bytes())
	} else {
		r[13] = byte(len(key))
		copy(r[headerBytes:], key)
	}
	t.count++
	t.moves++
	return place{segment: g, record: r, slot: slot}
}

// reusable reports whether a box keeps its buffer for a value of this size. If not, nothing writes
// to the buffer again.
func reusable(buffer []byte, size int) bool { return size <= cap(buffer) && size >= cap(buffer)/2 }

func (t *table) fillBox(b *box, c *content) {
	before := b.bytes()
	if !reusable(b.flat, len(c.flat)) {
		b.flat = nil
	}
	b.flat, b.tree = append(b.flat[:0], c.flat...), c.tree
	t.account(b.bytes() - before)
}

func (t *table) countExpiry(expiry int64, change int) {
	if expiry != Never {
		t.expiring += change
	}
}

// erase removes the record at p.
func (t *table) erase(p place) {
	t.preserve(p.segment, p.record)
	t.countExpiry(p.record.expiry(), -1)
	if p.record.boxed() {
		t.account(-p.segment.boxes[p.record.boxNumber()].bytes())
		p.segment.boxes[p.record.boxNumber()] = nil
	}
	p.segment.vacate(p.slot)
	t.count--
	t.moves++
}

// makeRoom returns the hash's segment, with room for one more record of the given size.
func (t *table) makeRoom(hash uint64, size int) *segment {
	if t.directory == nil {
		t.directory = []*segment{newSegment(0, size)}
		t.account(t.directory[0].bytes())
	}
	for {
		g := t.segmentFor(hash)
		if g.count < maxSegmentKeys && len(g.arena)+size <= cap(g.arena) {
			return g
		}
		t.dropExpired(g)
		switch {
		case g.count > maxSegmentKeys-maxSegmentKeys/16:
			t.split(hash, g)
		case len(g.arena)+size > cap(g.arena):
			// Where records come and go, twice the last garbage puts off the next copy.
			needed := g.liveBytes() + size
			t.compact(g, max(withSlack(needed), needed+min(2*int(g.garbage), max(needed/2, churnSlackBytes))))
		}
	}
}

// dropExpired erases the segment's records that expired by the horizon.
func (t *table) dropExpired(g *segment) {
	if g.soonest > t.horizon {
		return
	}
	g.soonest = Never
	for slot := uint32(0); slot < indexSlots; {
		if g.index[slot] == 0 {
			slot++
		} else if r := g.record(g.index[slot]); r.expiry() <= t.horizon {
			t.erase(place{segment: g, record: r, slot: slot}) // which may shift another into the slot
		} else {
			g.soonest = min(g.soonest, r.expiry())
			slot++
		}
	}
}

// withSlack is the arena size for so many live bytes: the slack pays for the next copy.
func withSlack(liveBytes int) int { return liveBytes + max(liveBytes/5, 512) }

func (t *table) compact(g *segment, arenaBytes int) {
	before := g.bytes()
	g.compact(arenaBytes)
	t.account(g.bytes() - before)
	t.moves++
}

// merge replaces two siblings with one segment.
func (t *table) merge(hash uint64, a, b *segment) {
	merged := newSegment(a.depth-1, withSlack(a.liveBytes()+b.liveBytes()))
	for _, g := range [...]*segment{a, b} {
		for _, entry := range g.index {
			if entry != 0 {
				merged.adopt(g, entry)
			}
		}
		t.account(-g.bytes())
	}
	t.install(hash, merged)
}

func (t *table) split(hash uint64, g *segment) {
	if g.depth == t.depth {
		doubled := make([]*segment, 0, 2*len(t.directory))
		for _, each := range t.directory {
			doubled = append(doubled, each, each)
		}
		t.directory = doubled
		t.depth++
	}
	var sides [indexSlots]uint8
	var sizes [2]int
	for slot, entry := range g.index {
		if entry != 0 {
			r := g.record(entry)
			sides[slot] = uint8(t.hash(g.key(r)) << g.depth >> 63)
			sizes[sides[slot]] += r.size()
		}
	}
	halves := [2]*segment{newSegment(g.depth+1, withSlack(sizes[0])), newSegment(g.depth+1, withSlack(sizes[1]))}
	for slot, entry := range g.index {
		if entry != 0 {
			halves[sides[slot]].adopt(g, entry)
		}
	}
	t.account(-g.bytes())
	bit := uint64(1) << (63 - g.depth)
	t.install(hash&^bit, halves[0])
	t.install(hash|bit, halves[1])
}

// install points the directory at g for every hash that shares g's prefix with this one.
func (t *table) install(hash uint64, g *segment) {
	span := uint64(1) << (t.depth - g.depth)
	first := hash >> 32 >> (32 - t.depth) &^ (span - 1)
	for i := range span {
		t.directory[first+i] = g
	}
	t.account(g.bytes())
	t.moves++
}

// shrink gives back the memory of a segment that has emptied, and reports whether it had any work.
func (t *table) shrink(hash uint64, g *segment) bool {
	if g.depth > 0 {
		sibling := t.segmentFor(hash ^ 1<<(64-g.depth))
		if sibling.depth == g.depth && g.count+sibling.count < mergeBelowKeys {
			t.merge(hash, g, sibling)
			return true
		}
	}
	if cap(g.arena) > 2*withSlack(g.liveBytes())+churnSlackBytes {
		t.compact(g, withSlack(g.liveBytes()))
		return true
	}
	return false
}
