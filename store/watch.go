package store

import "math/rand/v2"

// Watch marks a moment in a key's life, to ask later whether it has changed.
type Watch struct {
	Era     uint64 // tells one store, and one run of speculation, from every other
	Writes  uint64
	Existed bool
}

// watches notes writes to recently watched keys. Watchers live on other nodes and can vanish, so
// none is tracked: old notes age out, and a watch without its note counts as changed.
type watches struct {
	era           uint64
	writes        uint64
	recent, older map[uint64]uint64 // by watchID: the last write, or the start of the note
	rotated       int64
}

func watchID(space Space, hash uint64) uint64 { return hash + uint64(space) }

func (w *watches) forget() { *w = watches{era: rand.Uint64()} }

func (w *watches) rotate() { w.recent, w.older = nil, w.recent }

func (w *watches) age(now int64) {
	if now-w.rotated >= watchLifeMicros {
		w.rotate()
		w.rotated = now
	}
}

func (w *watches) lastWrite(id uint64) (uint64, bool) {
	if last, noted := w.recent[id]; noted {
		return last, true
	}
	last, noted := w.older[id]
	return last, noted
}

func (w *watches) note(id, last uint64) {
	if w.recent == nil {
		w.recent = map[uint64]uint64{}
	}
	w.recent[id] = last
}

func (w *watches) touch(space Space, hash uint64) {
	if w.recent != nil || w.older != nil {
		w.touchNoted(watchID(space, hash))
	}
}

func (w *watches) touchNoted(id uint64) {
	for _, notes := range [...]map[uint64]uint64{w.recent, w.older} {
		if _, noted := notes[id]; noted {
			w.writes++
			notes[id] = w.writes
			return
		}
	}
}

// Touch makes an existing key count as changed for those who watch it.
func (it *Item) Touch() {
	if it.Exists() {
		it.store.watches.touch(it.space, it.hash)
	}
}

// Watch starts watching a key.
func (s *Store) Watch(space Space, key []byte) Watch {
	w, item := &s.watches, s.Find(space, key)
	if len(w.recent) >= maxWatchedKeys {
		w.rotate()
	}
	id := watchID(space, item.hash)
	last, noted := w.lastWrite(id)
	if !noted {
		w.writes++
		last = w.writes
	}
	w.note(id, last)
	return Watch{Era: w.era, Writes: w.writes, Existed: item.Exists()}
}

// Changed reports whether a key was written, or went, since it was watched, or whether it may have.
func (s *Store) Changed(space Space, key []byte, since Watch) bool {
	item := s.Find(space, key)
	last, noted := s.watches.lastWrite(watchID(space, item.hash))
	return since.Era != s.watches.era || !noted || last > since.Writes || since.Existed != item.Exists()
}
