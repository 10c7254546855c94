// Package store holds keys and their values, expires them, and records what changed so that it can
// be replicated or undone. It knows neither RESP nor Raft.
//
// A Store is not safe for concurrent use: its owner holds one lock around every call. Times are
// microseconds since the Unix epoch, and come from the owner.
package store

import (
	"hash/maphash"
	"math"
	"math/rand/v2"
)

// Space is a separate set of keys. Spaces below Databases are the numbered databases.
type Space uint8

// The spaces beside the databases. Their numbers are part of the data format.
const (
	Databases       = 16
	Scripts   Space = 16
	Policies  Space = 17
	Replies   Space = 18 // answers to forwarded units, kept so that none runs twice

	spaceCount = 19
)

// Kind says what a key holds. The numbers are part of the data format.
type Kind uint8

// Hash, SortedSet, List and Holders are collections of entries. The rest are flat byte strings.
const (
	None Kind = iota
	String
	Hash
	SortedSet
	List
	Holders
	Throttle
	Window
	Bucket
	Leaky
	PolicyState

	kindCount
)

// IsCollection reports whether values of this kind are made of entries.
func (k Kind) IsCollection() bool { return k >= Hash && k <= Holders }

// Never is the expiry of a key that stays.
const Never = math.MaxInt64

// Store is the whole state of a node.
type Store struct {
	tables [spaceCount]*table
	layout layout
	now    int64

	speculation
	watches    watches
	sweep      position
	scanTag    uint64 // tells this store's cursors from those of one with another hash seed
	scratch    []byte
	prefetcher prefetcher
}

// New returns an empty store.
func New() *Store {
	s := &Store{layout: layout{seed: maphash.MakeSeed()}, scanTag: 1 + rand.Uint64N(math.MaxUint16)}
	for space := range s.tables {
		s.tables[space] = newTable(&s.layout)
	}
	s.watches.forget()
	return s
}

// SetTime sets the moment at which keys are read and written. A key is gone from its expiry on.
func (s *Store) SetTime(now int64) { s.now = now }

// Now returns the time last set.
func (s *Store) Now() int64 { return s.now }

// SetHorizon lets the store free keys that expired by then. The clock must never resume before it.
func (s *Store) SetHorizon(horizon int64) { s.layout.horizon = horizon }

// Flush removes every key of a space.
func (s *Store) Flush(space Space) {
	if s.tables[space].count == 0 {
		return
	}
	s.writes++
	if s.open != nil {
		s.open.recordFlush(space, s.tables[space])
	}
	s.setTable(space, newTable(&s.layout))
}

func (s *Store) setTable(space Space, t *table) {
	s.layout.bytes += t.bytes - s.tables[space].bytes
	s.layout.moves++
	s.tables[space] = t
}

// Bytes estimates the memory that keys and values take.
func (s *Store) Bytes() int64 { return s.layout.bytes }

// Writes counts changes. Two equal readings mean that nothing changed between them.
func (s *Store) Writes() uint64 { return s.writes }

// Stored counts a space's keys, and those of them with an expiry, in constant time. It includes
// expired keys that are not yet freed.
func (s *Store) Stored(space Space) (keys, expiring int) {
	return s.tables[space].count, s.tables[space].expiring
}

// HasExpiring reports whether any key has an expiry.
func (s *Store) HasExpiring() bool {
	for _, t := range s.tables {
		if t.expiring > 0 {
			return true
		}
	}
	return false
}
