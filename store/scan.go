package store

const hashPositions = 1 << 32

// position walks the segments of every space in hash order, so it stays right while they split and
// merge: it may meet a key twice, but misses none.
type position struct {
	space Space
	at    uint64 // the leading 32 bits of a hash
}

func (p *position) hash() uint64 { return p.at << 32 }

func (p *position) segment(t *table) *segment {
	if t.directory == nil {
		return nil
	}
	return t.segmentFor(p.hash())
}

// end returns the first position past g's.
func (p *position) end(g *segment) uint64 {
	if g == nil {
		return hashPositions
	}
	return p.at | (hashPositions>>g.depth - 1) + 1
}

// advance moves past g, and reports whether that finished a space.
func (p *position) advance(g *segment) bool {
	if p.at = p.end(g); p.at < hashPositions {
		return false
	}
	p.space, p.at = p.space+1, 0
	return true
}

// Scan visits about count of a space's keys from a cursor, and returns the next one. Both the
// first and the last cursor are 0. A key that is there throughout is visited at least once: a cursor
// from another store, as after a failover, starts again. The visitor must not write.
func (s *Store) Scan(space Space, cursor uint64, count int, visit func(key []byte, kind Kind)) uint64 {
	t, p := s.tables[space], position{space: space}
	if cursor/hashPositions == s.scanTag {
		p.at = cursor % hashPositions
	}
	for count > 0 && t.count > 0 && p.at < hashPositions {
		g := p.segment(t)
		width, end := uint64(hashPositions)>>g.depth, p.end(g)
		if count < int(g.count) {
			end = min(end, p.at+1+width*uint64(count)/uint64(g.count))
		}
		for _, entry := range g.index {
			if entry == 0 {
				continue
			}
			r := g.record(entry)
			key := g.key(r)
			if end-p.at < width {
				if at := t.hash(key) >> 32; at < p.at || at >= end {
					continue
				}
			}
			if count--; r.expiry() > s.now {
				visit(key, r.kind())
			}
		}
		p.at = end
	}
	if t.count == 0 || p.at == hashPositions {
		return 0
	}
	return s.scanTag*hashPositions + p.at
}

// Count returns how many keys a space has. Among more than about 100,000 it may include some that
// expired within the last second or so.
func (s *Store) Count(space Space) int {
	t, p := s.tables[space], position{space: space}
	count := t.count
	for searched := 0; t.expiring > 0 && searched < exactCountSegments; {
		g := p.segment(t)
		if g.soonest <= s.now {
			searched++
			for _, entry := range g.index {
				if entry != 0 && g.record(entry).expiry() <= s.now {
					count--
				}
			}
		}
		if p.advance(g) {
			break
		}
	}
	return count
}

// Reclaim does one short step of freeing the keys that expired by the horizon, and the memory that
// they leave. It reports whether the pass over all keys has more steps.
func (s *Store) Reclaim() (more bool) {
	for visits, work := 0, 0; visits < sweepStepVisits && work < sweepStepSegments; visits++ {
		t := s.tables[s.sweep.space]
		if t.count == 0 {
			t.account(-t.bytes)
			t.directory, t.depth = nil, 0
		}
		g := s.sweep.segment(t)
		if g != nil {
			due := g.soonest <= t.horizon
			t.dropExpired(g)
			if t.shrink(s.sweep.hash(), g) || due {
				work++
			}
		}
		if s.sweep.advance(g); s.sweep.space == spaceCount {
			s.sweep = position{}
			s.watches.age(s.layout.horizon)
			return false
		}
	}
	return true
}
