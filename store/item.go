package store

// Item is one key, found once for reading and writing. It stays usable while other keys change.
// Use one Item at a time for a key.
type Item struct {
	Kind   Kind   // None if the key is missing or expired
	Expiry int64  // Never if the key stays, or is missing
	Value  []byte // a flat value: read-only, and good until the key's next write

	tree  *tree
	store *Store
	key   []byte
	hash  uint64
	place place
	moves uint64
	space Space
}

// Find looks a key up. The key's bytes must stay as they are while the Item is in use.
func (s *Store) Find(space Space, key []byte) (item Item) {
	item.store, item.space, item.key, item.Expiry = s, space, key, Never
	item.hash, item.moves = s.layout.hash(key), s.layout.moves
	item.place = s.tables[space].locate(item.hash, key)
	r := item.place.record
	if r != nil && r.expiry() > s.now {
		item.Kind, item.Expiry = r.kind(), r.expiry()
		item.Value, item.tree = item.place.segment.value(r)
	}
	if s.open != nil {
		s.noteRead(r)
	}
	return item
}

// Exists reports whether the key is there.
func (it *Item) Exists() bool { return it.Kind != None }

// Put replaces what the key holds with a copy of a flat value. An expiry in the past deletes it.
func (it *Item) Put(kind Kind, value []byte, expiry int64) {
	it.replace(&content{kind: kind, expiry: expiry, flat: value})
}

// SetExpiry changes when an existing key goes. A time in the past deletes it.
func (it *Item) SetExpiry(expiry int64) {
	if it.Exists() {
		it.replace(&content{kind: it.Kind, expiry: expiry, flat: it.Value, tree: it.tree})
	}
}

// Delete removes the key, and reports whether it was there.
func (it *Item) Delete() bool {
	if !it.Exists() {
		return false
	}
	t := it.beginWrite()
	if journal := it.store.open; journal != nil {
		journal.recordDelete(it)
	}
	t.erase(it.place)
	it.Kind, it.Expiry, it.Value, it.tree = None, Never, nil, nil
	return true
}

// Rename moves an existing key's value and expiry to another key of its space, replacing that.
func (it *Item) Rename(key []byte) {
	if !it.Exists() || string(key) == string(it.key) {
		return
	}
	moved := content{kind: it.Kind, expiry: it.Expiry, flat: it.Value, tree: it.tree}
	target := it.store.Find(it.space, key)
	target.beginWrite()
	if journal := it.store.open; journal != nil && moved.tree != nil {
		journal.recordShare(it, &target)
		target.write(&moved)
		journal.stamp(target.place.record)
	} else {
		target.replace(&moved)
	}
	it.Delete()
}

func (it *Item) replace(c *content) {
	if c.expiry <= it.store.now {
		it.Delete()
		return
	}
	it.beginWrite()
	journal := it.store.open
	if journal == nil {
		it.write(c)
		return
	}
	added := journal.recordReplace(it, c)
	it.write(c)
	if added {
		journal.stamp(it.place.record)
	}
}

// beginWrite makes the item's place current, and counts the write.
func (it *Item) beginWrite() *table {
	s := it.store
	t := s.tables[it.space]
	if it.moves != s.layout.moves {
		it.place, it.moves = t.locate(it.hash, it.key), s.layout.moves
	}
	s.writes++
	s.watches.touch(it.space, it.hash)
	return t
}

func (it *Item) write(c *content) {
	it.place = it.store.tables[it.space].write(it.place, it.hash, it.key, c)
	it.moves = it.store.layout.moves
	it.Kind, it.Expiry = c.kind, c.expiry
	it.Value, it.tree = it.place.segment.value(it.place.record)
}
