package store

import (
	"bytes"
	"errors"
	"fmt"

	"sluice/internal/codec"
)

// A change set is a run of records, each starting with one of these. Batches and snapshots share it.
// The numbers are part of the data format.
const (
	opPut         = 1 // space key kind expiry value: replace the key with a flat value
	opPatch       = 2 // space key expiry length, then runs (gap bytes) up to an empty one
	opDelete      = 3 // space key
	opFlush       = 4 // space
	opNewTree     = 5 // space key kind expiry: replace the key with an empty tree, and select it
	opSelectTree  = 6 // space key
	opInsert      = 7 // rank weight member value: into the selected tree
	opRemove      = 8 // rank member
	opRemoveRange = 9 // from to
	opExpireTree  = 10
	opShareTree   = 11 // key: the selected tree moves here; the delete of its old key follows
)

var errDiverged = errors.New("it changes a key that this node holds differently")

func appendKeyed(dst []byte, op byte, space Space, key []byte) []byte {
	return codec.AppendBytes(append(dst, op, byte(space)), key)
}

func appendPut(dst []byte, space Space, key []byte, c *content) []byte {
	dst = append(appendKeyed(dst, opPut, space, key), byte(c.kind))
	return codec.AppendBytes(codec.AppendInt64(dst, c.expiry), c.flat)
}

func appendNewTree(dst []byte, space Space, key []byte, kind Kind, expiry int64) []byte {
	return codec.AppendInt64(append(appendKeyed(dst, opNewTree, space, key), byte(kind)), expiry)
}

func appendInsert(dst []byte, entry *Entry) []byte {
	dst = codec.AppendUint(codec.AppendInt64(append(dst, opInsert), entry.Rank), uint64(entry.Weight))
	return codec.AppendBytes(codec.AppendBytes(dst, entry.Member), entry.Value)
}

// appendPatch appends the runs in which a flat value differs from its old bytes.
func appendPatch(dst []byte, space Space, key, old []byte, c *content) []byte {
	const block = 8 // compared at a time; a run's own header costs about as much
	dst = codec.AppendCount(codec.AppendInt64(appendKeyed(dst, opPatch, space, key), c.expiry), len(c.flat))
	same := func(at int) bool {
		end := min(at+block, len(c.flat))
		return end <= len(old) && string(old[at:end]) == string(c.flat[at:end])
	}
	for at, written := 0, 0; at < len(c.flat); at += block {
		if same(at) {
			continue
		}
		start := at
		for at < len(c.flat) && !same(at) {
			at += block
		}
		end := min(at, len(c.flat))
		dst = codec.AppendBytes(codec.AppendCount(dst, start-written), c.flat[start:end])
		written = end
	}
	return append(dst, 0, 0)
}

// Apply makes the changes that another store's Seal or Snapshot gave. There must be no speculation.
// After an error the store is of no further use.
func (s *Store) Apply(changes []byte) error {
	a := applier{store: s, in: codec.NewReader(changes)}
	for fetched := 0; a.in.More(); fetched-- {
		if fetched <= 0 {
			fetched = s.prefetchPuts(a.in)
		}
		op := a.in.Byte()
		if err := a.apply(op); err != nil || a.in.Err() != nil {
			return fmt.Errorf("change of type %d: %w", op, errors.Join(err, a.in.Err()))
		}
	}
	return nil
}

// prefetchPuts looks at the puts that come next, and returns how many it took.
func (s *Store) prefetchPuts(in codec.Reader) (count int) {
	for ; count < PrefetchKeys && in.Byte() == opPut; count++ {
		s.Prefetch(Space(in.Count(spaceCount-1)), in.Bytes())
		_, _, _ = in.Byte(), in.Int64(), in.Bytes()
	}
	s.Fetch()
	return count
}

type applier struct {
	store *Store
	in    codec.Reader

	// The key named last.
	table *table
	key   []byte
	hash  uint64
	place place
}

func (a *applier) readSpace() Space { return Space(a.in.Count(spaceCount - 1)) }
func (a *applier) readKind() Kind   { return Kind(a.in.Count(int(kindCount) - 1)) }

func (a *applier) readKey(t *table) {
	a.table, a.key = t, a.in.Bytes()
	a.hash = t.hash(a.key)
	a.place = t.locate(a.hash, a.key)
}

func (a *applier) write(c *content) { a.place = a.table.write(a.place, a.hash, a.key, c) }

func (a *applier) apply(op byte) error {
	switch op {
	case opFlush:
		a.store.setTable(a.readSpace(), newTable(&a.store.layout))
		a.place = place{}
		return nil
	case opPut, opPatch, opDelete, opNewTree, opSelectTree:
		a.readKey(a.store.tables[a.readSpace()])
		return a.applyToKey(op)
	case opInsert, opRemove, opRemoveRange, opExpireTree, opShareTree:
		return a.applyToTree(op)
	}
	return codec.ErrMalformed
}

func (a *applier) applyToKey(op byte) error {
	switch op {
	case opPut:
		return a.writeFlat(&content{kind: a.readKind(), expiry: a.in.Int64(), flat: a.in.Bytes()})
	case opPatch:
		return a.patch()
	case opDelete:
		if a.place.record != nil {
			a.table.erase(a.place)
			a.place = place{}
		}
	case opNewTree:
		kind := a.readKind()
		a.write(&content{kind: kind, expiry: a.in.Int64(), tree: newTree(kind)})
	}
	return nil
}

func (a *applier) writeFlat(c *content) error {
	if c.kind.IsCollection() && (len(c.flat) > maxPackedBytes || !packed(c.flat).wellFormed()) {
		return codec.ErrMalformed
	}
	a.write(c)
	return nil
}

func (a *applier) patch() error {
	if a.place.record == nil {
		return errDiverged
	}
	c := a.place.segment.content(a.place.record)
	if c.tree != nil {
		return errDiverged
	}
	c.expiry = a.in.Int64()
	old, length := c.flat, a.in.Count(maxValueBytes)
	patched := a.store.scratch[:0]
	for {
		from := min(len(patched), len(old))
		patched = append(patched, old[from:from+a.in.Count(len(old)-from)]...)
		run := a.in.Bytes()
		if len(run) == 0 {
			break
		}
		patched = append(patched, run...)
	}
	if len(patched) < length && length <= len(old) {
		patched = append(patched, old[len(patched):length]...)
	}
	if len(patched) != length {
		return errDiverged
	}
	c.flat, a.store.scratch = patched, keep(patched)
	return a.writeFlat(&c)
}

func (a *applier) applyToTree(op byte) error {
	if a.place.record == nil {
		return errDiverged
	}
	c := a.place.segment.content(a.place.record)
	if c.tree == nil {
		return errDiverged
	}
	switch op {
	case opInsert:
		entry := Entry{Rank: a.in.Int64(), Weight: int64(a.in.Uint()), Member: a.in.Bytes(), Value: a.in.Bytes()}
		a.table.editTree(a.place, own(&entry), true)
	case opRemove:
		a.table.editTree(a.place, &Entry{Rank: a.in.Int64(), Member: a.in.Bytes()}, false)
	case opRemoveRange:
		a.table.removeRange(a.place, a.in.Count(c.tree.ordered.Len()), a.in.Count(c.tree.ordered.Len()))
	case opExpireTree:
		c.expiry = a.in.Int64()
		a.write(&c)
	case opShareTree:
		old := a.key
		if a.readKey(a.table); bytes.Equal(old, a.key) {
			return codec.ErrMalformed
		}
		a.write(&c)
	}
	return nil
}

// keep empties a working buffer for reuse, unless it has grown too large to hold on to.
func keep(buffer []byte) []byte {
	if cap(buffer) > maxKeptBufferBytes {
		return nil
	}
	return buffer[:0]
}
