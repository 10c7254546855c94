package store

// prefetcher brings keys' memory into the processor's cache before they are used.
//
// Finding a key in a large table misses the cache three times, each miss waiting for the one before.
// Taking many keys through each step together lets their misses overlap.
type prefetcher struct {
	segments [PrefetchKeys]*segment
	tags     [PrefetchKeys]uint32
	count    int
	seen     uint32 // keeps the compiler from dropping the reads
}

// Prefetch notes a key that is about to be used. Fetch follows the last of them.
func (s *Store) Prefetch(space Space, key []byte) {
	p := &s.prefetcher
	if t := s.tables[space]; t.count >= minPrefetchedTableKeys {
		hash := t.hash(key)
		p.segments[p.count], p.tags[p.count] = t.segmentFor(hash), uint32(hash)&tagMask
		if p.count++; p.count == PrefetchKeys {
			s.Fetch()
		}
	}
}

// Fetch reads the memory of the keys that were noted, and forgets them.
func (s *Store) Fetch() {
	p := &s.prefetcher
	if p.count == 0 {
		return
	}
	segments, seen := p.segments[:p.count], p.seen
	for i, g := range segments {
		seen += g.index[p.tags[i]%indexSlots]
	}
	var records [PrefetchKeys]record
	for i, g := range segments {
		tag := p.tags[i]
		for slot := tag % indexSlots; g.index[slot] != 0; slot = (slot + 1) % indexSlots {
			if g.index[slot]>>offsetBits == tag {
				records[i] = g.record(g.index[slot])
				break
			}
		}
	}
	for _, r := range records[:p.count] {
		if len(r) > 0 {
			seen += uint32(r[0] + r[min(len(r), cacheLineBytes)-1])
		}
	}
	for _, r := range records[:p.count] {
		if len(r) > 0 {
			for at := min(r.size(), prefetchedRecordBytes) - 1; at >= cacheLineBytes; at -= cacheLineBytes {
				seen += uint32(r[at])
			}
		}
	}
	clear(segments)
	p.count, p.seen = 0, seen
}
