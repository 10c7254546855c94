package store

import (
	"encoding/binary"
)

// packed is a small collection as one flat value, so it costs no pointers. Each entry, in order, is
//
//	member length:1  value length:1  weight length:1  rank:8  weight  member  value
//
// with the weight in as few little-endian bytes as hold it.
type packed []byte

const packedHeaderBytes = 11

func (p packed) firstSize() int   { return packedHeaderBytes + int(p[0]) + int(p[1]) + int(p[2]) }
func (p packed) firstRank() int64 { return int64(binary.LittleEndian.Uint64(p[3:])) }

func (p packed) firstMember() []byte {
	start := packedHeaderBytes + int(p[2])
	end := start + int(p[0])
	return p[start:end:end]
}

func (p packed) firstWeight() (weight int64) {
	for i, b := range p[packedHeaderBytes : packedHeaderBytes+int(p[2])] {
		weight |= int64(b) << (8 * i)
	}
	return weight
}

// decode reads the first entry and returns the rest.
func (p packed) decode(entry *Entry) packed {
	size := p.firstSize()
	entry.Rank, entry.Weight = p.firstRank(), p.firstWeight()
	entry.Member, entry.Value = p.firstMember(), p[size-int(p[1]):size:size]
	return p[size:]
}

func appendPacked(dst []byte, entry *Entry) []byte {
	start := len(dst)
	dst = append(dst, byte(len(entry.Member)), byte(len(entry.Value)), 0)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(entry.Rank))
	for weight := uint64(entry.Weight); weight != 0; weight >>= 8 {
		dst = append(dst, byte(weight))
		dst[start+2]++
	}
	return append(append(dst, entry.Member...), entry.Value...)
}

// wellFormed reports whether the other methods can read p.
func (p packed) wellFormed() bool {
	for len(p) >= packedHeaderBytes && p.firstSize() <= len(p) {
		p = p[p.firstSize():]
	}
	return len(p) == 0
}

func (p packed) skip(entries int) packed {
	for ; entries > 0 && len(p) > 0; entries-- {
		p = p[p.firstSize():]
	}
	return p
}

func (p packed) totals() (count int, weight int64) {
	for ; len(p) > 0; p = p[p.firstSize():] {
		count++
		weight += p.firstWeight()
	}
	return count, weight
}

// seek returns the entries from the member's on, which is none if it is not there.
func (p packed) seek(member []byte) packed {
	for len(p) > 0 && string(p.firstMember()) != string(member) {
		p = p[p.firstSize():]
	}
	return p
}

func (p packed) lookup(member []byte) (entry Entry, found bool) {
	if p = p.seek(member); len(p) == 0 {
		return entry, false
	}
	p.decode(&entry)
	return entry, true
}

// cut returns the entries on either side of the member's.
func (p packed) cut(member []byte) (before, after packed, found bool) {
	rest := p.seek(member)
	return p[:len(p)-len(rest)], rest.skip(1), len(rest) > 0
}

func (p packed) search(rank int64) (index int) {
	for ; len(p) > 0 && p.firstRank() < rank; p = p[p.firstSize():] {
		index++
	}
	return index
}

func (p packed) ascend(yield func(Entry) bool) {
	var entry Entry
	for len(p) > 0 {
		if p = p.decode(&entry); !yield(entry) {
			return
		}
	}
}

func (p packed) descend(from int, yield func(Entry) bool) {
	var offsets [maxPackedBytes / packedHeaderBytes]uint16
	count := 0
	for offset := 0; offset < len(p) && count <= from; offset += p[offset:].firstSize() {
		offsets[count] = uint16(offset)
		count++
	}
	var entry Entry
	for i := count - 1; i >= 0; i-- {
		if p[offsets[i]:].decode(&entry); !yield(entry) {
			return
		}
	}
}

// appendWith appends p with one more entry, and if members are unique, without its namesake.
func (p packed) appendWith(dst []byte, entry *Entry, unique bool) []byte {
	placed := false
	for ; len(p) > 0; p = p[p.firstSize():] {
		member, rank := p.firstMember(), p.firstRank()
		if !placed && (entry.Rank < rank || entry.Rank == rank && string(entry.Member) < string(member)) {
			dst, placed = appendPacked(dst, entry), true
		}
		if !unique || string(member) != string(entry.Member) {
			dst = append(dst, p[:p.firstSize()]...)
		}
	}
	if !placed {
		dst = appendPacked(dst, entry)
	}
	return dst
}
