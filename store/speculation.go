package store

import "slices"

// speculation is the changes that a leader has made ahead of its log: an open batch, and at most
// one that is sealed and not yet committed.
type speculation struct {
	open, sealed *journal // open is nil unless the store speculates
	spare        *journal
	writes       uint64
	readUnsure   bool
}

// Speculate starts recording changes, so that they can be sealed or rolled back.
func (s *Store) Speculate() {
	s.open, s.spare = &journal{first: 1}, &journal{}
	s.watches.forget()
}

// OpenBytes estimates the memory of the open batch: its change set, and what would undo it.
func (s *Store) OpenBytes() int {
	if s.open == nil {
		return 0
	}
	return len(s.open.encoded) + s.open.deferredBytes + len(s.open.images)
}

// Unsettled reports whether any change is not yet committed.
func (s *Store) Unsettled() bool {
	return s.open != nil && (len(s.open.steps) > 0 || s.sealed != nil && len(s.sealed.steps) > 0)
}

// ReadUnsettled reports whether a Find since the last call may have seen an uncommitted change.
func (s *Store) ReadUnsettled() bool {
	seen := s.readUnsure
	s.readUnsure = false
	return seen
}

func (s *Store) noteRead(r record) {
	oldest := s.open
	if s.sealed != nil {
		oldest = s.sealed
	}
	if r == nil && (s.open.removedKeys || oldest.removedKeys) || r != nil && r.slot()-oldest.first < s.open.next()-oldest.first {
		s.readUnsure = true
	}
}

// Seal closes the open batch and appends its change set. The batch before it must be committed.
func (s *Store) Seal(dst []byte) []byte {
	j := s.open
	dst = append(slices.Grow(dst, len(j.encoded)+j.deferredBytes), j.encoded...)
	for i := range j.steps {
		st := &j.steps[i]
		if !st.deferred {
			continue
		}
		key := j.bytes(st.key)
		p := s.tables[st.space].locate(st.hash, key)
		if p.record == nil || p.record.slot() != j.first+uint32(i) {
			continue // a later step removed or replaced it
		}
		c := p.segment.content(p.record)
		if st.patchable && len(c.flat) >= minPatchBytes {
			dst = appendPatch(dst, st.space, key, j.oldFlat(st), &c)
		} else {
			dst = appendPut(dst, st.space, key, &c)
		}
	}
	s.sealed, s.open, s.spare = j, s.spare, nil
	s.open.reset(j.next())
	return dst
}

// Commit makes the sealed batch permanent.
func (s *Store) Commit() {
	s.spare, s.sealed = s.sealed, nil
	s.spare.reset(0)
}

// Rollback undoes every change that is not committed, and stops recording.
func (s *Store) Rollback() {
	for _, j := range []*journal{s.open, s.sealed} {
		for j != nil && len(j.steps) > 0 {
			last := len(j.steps) - 1
			s.undo(j, &j.steps[last])
			j.steps = j.steps[:last]
		}
	}
	s.open, s.sealed, s.spare = nil, nil, nil
}

func (s *Store) undo(j *journal, st *step) {
	var object undoObject
	if st.object != 0 {
		object = j.objects[st.object-1]
	}
	if st.action == restoreFlushed {
		s.setTable(st.space, object.table)
		return
	}
	t, key := s.tables[st.space], j.bytes(st.key)
	p := t.locate(st.hash, key)
	switch {
	case st.action != restoreKey:
		t.editTree(p, object.entry, st.action == reinsert)
	case st.kind != None:
		t.write(p, st.hash, key, &content{kind: st.kind, expiry: st.expiry, flat: j.oldFlat(st), tree: object.tree})
	case p.record != nil:
		t.erase(p)
	}
}
