package store

import (
	"bytes"

	"github.com/tidwall/btree"
)

// Snapshot is the store as it was at one moment, collected in short steps while writes go on.
//
// Nothing is copied up front. Each record is handed over once: when the collector reaches it, or
// just before its first change, whichever comes first.
type Snapshot struct {
	tables [spaceCount]*table
	at     position
	part   Part
}

// Part is a piece of a snapshot that no longer depends on the store.
type Part struct {
	changes []byte
	cuts    []int // where changes divides into change sets
	trees   []frozenTree
}

type frozenTree struct {
	space   Space
	key     []byte
	kind    Kind
	expiry  int64
	entries *btree.BTreeG[ranked]
}

// Snapshot starts a snapshot. No change may be unsettled, and the last snapshot must have been
// collected to its end, even if it was not wanted.
func (s *Store) Snapshot() *Snapshot {
	snapshot := &Snapshot{tables: s.tables}
	for _, t := range s.tables {
		t.snapshot = snapshot
		t.saved ^= savedFlag
	}
	return snapshot
}

// Collect swaps part, which the caller is done with, for the next one, and reports whether more
// follow. It needs the store's lock.
func (s *Snapshot) Collect(part *Part) (more bool) {
	limit := len(s.part.changes) + snapshotStepBytes
	for range snapshotStepSegments {
		if s.at.space == spaceCount {
			break
		}
		t := s.tables[s.at.space]
		g := s.at.segment(t)
		if g != nil && !s.collectSegment(t, g, limit) {
			break
		}
		if s.at.advance(g) {
			t.snapshot = nil
		}
	}
	*part, s.part = s.part, Part{changes: keep(part.changes)}
	return s.at.space < spaceCount
}

// collectSegment reports whether it finished before the part grew to limit. If not, the next step
// goes over the segment again.
func (s *Snapshot) collectSegment(t *table, g *segment, limit int) bool {
	for _, entry := range g.index {
		if len(s.part.changes) >= limit {
			return false
		}
		if entry != 0 {
			t.preserve(g, g.record(entry))
		}
	}
	return true
}

// preserve hands a record to the snapshot that is being taken, unless that has it already.
func (t *table) preserve(g *segment, r record) {
	if r[12]&savedFlag != t.saved {
		r[12] ^= savedFlag
		t.snapshot.add(t, g.key(r), g.content(r))
	}
}

func (s *Snapshot) add(t *table, key []byte, c content) {
	space := s.at.space
	for s.tables[space] != t {
		space++
	}
	if c.tree == nil {
		s.part.cutIfFull()
		s.part.changes = appendPut(s.part.changes, space, key, &c)
		return
	}
	s.part.trees = append(s.part.trees, frozenTree{space, bytes.Clone(key), c.kind, c.expiry, c.tree.ordered.Copy()})
}

func (p *Part) cutIfFull() {
	start := 0
	if len(p.cuts) > 0 {
		start = p.cuts[len(p.cuts)-1]
	}
	if len(p.changes)-start >= snapshotChunkBytes {
		p.cuts = append(p.cuts, len(p.changes))
	}
}

// Emit gives the part as change sets for Apply, each good until emit returns. It needs no lock.
func (p *Part) Emit(emit func(changes []byte) error) (err error) {
	start := 0
	for _, end := range p.cuts {
		if err := emit(p.changes[start:end]); err != nil {
			return err
		}
		start = end
	}
	p.changes = p.changes[:copy(p.changes, p.changes[start:])]
	for _, frozen := range p.trees {
		p.changes = appendNewTree(p.changes, frozen.space, frozen.key, frozen.kind, frozen.expiry)
		frozen.entries.Scan(func(item ranked) bool {
			if len(p.changes) >= snapshotChunkBytes {
				err = emit(p.changes)
				p.changes = appendKeyed(p.changes[:0], opSelectTree, frozen.space, frozen.key)
			}
			p.changes = appendInsert(p.changes, item.entry)
			return err == nil
		})
		if err != nil {
			return err
		}
	}
	if len(p.changes) == 0 {
		return nil
	}
	return emit(p.changes)
}
