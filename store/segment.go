package store

import (
	"encoding/binary"
	"slices"
)

// A record is a header, a key and a value, in a segment's arena:
//
//	expiry:8  journal slot:4  kind and flags:1  key length:1  value length and room:2
//
// The room is the size of a record that has space to spare, in steps beyond the first, or else 0.
// A boxed record has no key, and its value is the box's position in the segment.
type record []byte

const (
	headerBytes = 16
	boxedBytes  = headerBytes + 4

	kindMask  = 0x3f
	savedFlag = 0x40 // flips with each snapshot; see table.preserve
	boxedFlag = 0x80

	valueLenBits  = 10
	roomStepBytes = 16

	// An index entry is 14 bits of the key's hash, then the record's offset in words, from 1.
	offsetBits    = 18
	offsetMask    = 1<<offsetBits - 1
	tagMask       = 1<<(32-offsetBits) - 1
	wordBytes     = 4
	maxArenaBytes = (offsetMask - 1) * wordBytes

	segmentOverheadBytes = indexSlots*4 + 96
	boxOverheadBytes     = 72
)

func (r record) expiry() int64       { return int64(binary.LittleEndian.Uint64(r)) }
func (r record) slot() uint32        { return binary.LittleEndian.Uint32(r[8:]) }
func (r record) setSlot(slot uint32) { binary.LittleEndian.PutUint32(r[8:], slot) }
func (r record) kind() Kind          { return Kind(r[12] & kindMask) }
func (r record) boxed() bool         { return r[12]&boxedFlag != 0 }
func (r record) valueLen() int       { return int(binary.LittleEndian.Uint16(r[14:])) % (1 << valueLenBits) }
func (r record) boxNumber() uint32   { return binary.LittleEndian.Uint32(r[headerBytes:]) }

func (r record) size() int {
	if room := int(binary.LittleEndian.Uint16(r[14:]) >> valueLenBits); room != 0 {
		return (room + 1) * roomStepBytes
	}
	return recordSize(int(r[13]) + r.valueLen())
}

// setLengths notes the value's length, and the record's size if that is more than it needs.
func (r record) setLengths(valueLen, needed, size int) {
	if size > needed {
		valueLen |= (size/roomStepBytes - 1) << valueLenBits
	}
	binary.LittleEndian.PutUint16(r[14:], uint16(valueLen))
}

// sizeFor is the size that an inline record should have to hold the needed bytes. Moving leaves
// garbage, so one that shrinks a little stays, and a log of calls that grows gets ahead of its needs.
func (r record) sizeFor(needed int, kind Kind) int {
	switch size := r.size(); {
	case size == needed || size > needed && size%roomStepBytes == 0 && size <= 3*needed:
		return size
	case size < needed && kind.IsCollection() && kind != Hash:
		return min((needed+needed/2+roomStepBytes-1)&^(roomStepBytes-1), maxInlineRecord)
	}
	return needed
}

// recordSize rounds up more for longer records, so that one that varies a little stays in place.
func recordSize(payload int) int {
	size, step := headerBytes+payload, wordBytes
	if size > 256 {
		step = 128
	} else if size > 64 {
		step = 16
	}
	return (size + step - 1) &^ (step - 1)
}

// content is all that a key holds. A collection is either packed into flat, or a tree.
type content struct {
	kind   Kind
	expiry int64
	flat   []byte
	tree   *tree
}

// box holds what does not fit an arena.
type box struct {
	key, flat []byte
	tree      *tree
}

func (b *box) bytes() int64 {
	size := int64(boxOverheadBytes + len(b.key) + cap(b.flat))
	if b.tree != nil {
		size += b.tree.bytes
	}
	return size
}

// segment is a small open-addressing table. Its arena and index hold no pointers, so the garbage
// collector never reads them. Records are never moved within an arena, only copied to a new one.
type segment struct {
	index   *[indexSlots]uint32
	arena   []byte
	boxes   []*box
	soonest int64 // no record expires before this
	count   int32
	garbage int32 // arena bytes of dead records
	depth   uint8 // how many leading hash bits its keys share
}

func newSegment(depth uint8, arenaBytes int) *segment {
	return &segment{index: new([indexSlots]uint32), arena: newArena(arenaBytes), soonest: Never, depth: depth}
}

// newArena takes whatever the allocator would round the size up to.
func newArena(size int) []byte {
	arena := slices.Grow([]byte(nil), min(size, maxArenaBytes))
	return arena[:0:min(cap(arena), maxArenaBytes)]
}

// compact moves the live records to a new arena.
func (g *segment) compact(arenaBytes int) {
	old := *g
	g.arena, g.boxes, g.garbage = newArena(arenaBytes), nil, 0
	if old.garbage == 0 {
		g.arena, g.boxes = append(g.arena, old.arena...), old.boxes
		return
	}
	for slot, entry := range g.index {
		if entry == 0 {
			continue
		}
		r, offset := old.record(entry), len(g.arena)
		g.arena = append(g.arena, r[:r.size()]...)
		g.index[slot] = entry&^offsetMask | uint32(offset/wordBytes+1)
		if r.boxed() {
			g.attach(g.arena[offset:], old.boxes[r.boxNumber()])
		}
	}
}

func (g *segment) bytes() int64   { return int64(segmentOverheadBytes + cap(g.arena)) }
func (g *segment) liveBytes() int { return len(g.arena) - int(g.garbage) }

func (g *segment) record(entry uint32) record { return g.arena[(entry&offsetMask-1)*wordBytes:] }

func (g *segment) key(r record) []byte {
	if r.boxed() {
		return g.boxes[r.boxNumber()].key
	}
	end := headerBytes + int(r[13])
	return r[headerBytes:end:end]
}

func (g *segment) value(r record) (flat []byte, large *tree) {
	if r.boxed() {
		b := g.boxes[r.boxNumber()]
		return b.flat, b.tree
	}
	start := headerBytes + int(r[13])
	end := start + r.valueLen()
	return r[start:end:end], nil
}

func (g *segment) content(r record) content {
	flat, large := g.value(r)
	return content{kind: r.kind(), expiry: r.expiry(), flat: flat, tree: large}
}

// find returns the key's index slot and record, or a nil record.
func (g *segment) find(hash uint64, key []byte) (uint32, record) {
	tag := uint32(hash) & tagMask
	for slot := tag % indexSlots; ; slot = (slot + 1) % indexSlots {
		entry := g.index[slot]
		if entry == 0 {
			return slot, nil
		}
		if entry>>offsetBits == tag {
			if r := g.record(entry); string(g.key(r)) == string(key) {
				return slot, r
			}
		}
	}
}

// add indexes a new record of the given size, for the caller to fill in. There must be room.
func (g *segment) add(tag uint32, size int) (uint32, record) {
	slot := tag % indexSlots
	for g.index[slot] != 0 {
		slot = (slot + 1) % indexSlots
	}
	offset := len(g.arena)
	g.arena = g.arena[:offset+size]
	g.index[slot] = tag<<offsetBits | uint32(offset/wordBytes+1)
	g.count++
	return slot, g.arena[offset:]
}

// attach makes b the box of r.
func (g *segment) attach(r record, b *box) {
	binary.LittleEndian.PutUint32(r[headerBytes:], uint32(len(g.boxes)))
	g.boxes = append(g.boxes, b)
}

// adopt copies a record from another segment.
func (g *segment) adopt(from *segment, entry uint32) {
	old := from.record(entry)
	size := old.size()
	_, r := g.add(entry>>offsetBits, size)
	copy(r, old[:size])
	if r.boxed() {
		g.attach(r, from.boxes[old.boxNumber()])
	}
	g.soonest = min(g.soonest, r.expiry())
}

// vacate empties an index slot, and shifts later entries back so that no probe ends early.
func (g *segment) vacate(slot uint32) {
	g.garbage += int32(g.record(g.index[slot]).size())
	g.count--
	for next := (slot + 1) % indexSlots; g.index[next] != 0; next = (next + 1) % indexSlots {
		home := g.index[next] >> offsetBits
		if (next-home)%indexSlots >= (next-slot)%indexSlots {
			g.index[slot], slot = g.index[next], next
		}
	}
	g.index[slot] = 0
}
