package store

import "sluice/internal/codec"

type undoAction uint8

const (
	restoreKey undoAction = iota // put back what the key held, or its absence
	reinsert                     // put an entry back into the key's tree
	uninsert                     // take one out of it
	restoreFlushed
)

// span locates bytes in journal.images.
type span struct{ start, length uint32 }

// step is one change, with what is needed to take it back. It holds no pointers, since a batch has
// thousands; the few that need an object find it in the journal by number, from 1.
type step struct {
	hash      uint64
	expiry    int64
	key, flat span
	object    uint32
	space     Space
	kind      Kind // None if the key was not there
	action    undoAction
	deferred  bool // the key's flat value goes into the change set when that is sealed
	patchable bool // and every node holds the old value that it can be compared with
}

// undoObject is whichever of these a step needs.
type undoObject struct {
	tree  *tree
	entry *Entry
	table *table
	flat  []byte // a large value that its key has let go of
}

// journal records one batch of changes.
//
// A flat value is encoded once, at the seal, however often it was written. Its record holds the
// number of its step, so later writes see that it is recorded. Everything else is encoded at once.
type journal struct {
	first   uint32 // the number of steps[0]; numbers run on across journals, and wrap
	steps   []step
	objects []undoObject
	images  []byte
	encoded []byte

	deferredBytes int
	selected      *tree // the tree that the last encoded change applied to
	selectedKey   span
	removedKeys   bool
}

func (j *journal) reset(first uint32) {
	clear(j.objects)
	if cap(j.images) > maxKeptBufferBytes {
		j.steps, j.objects = nil, nil
	}
	*j = journal{first: first, steps: j.steps[:0], objects: j.objects[:0], images: keep(j.images), encoded: keep(j.encoded)}
}

func (j *journal) next() uint32 { return j.first + uint32(len(j.steps)) }

// stamp marks a record as changed by the last step.
func (j *journal) stamp(r record) { r.setSlot(j.next() - 1) }

func (j *journal) save(data []byte) span {
	saved := span{uint32(len(j.images)), uint32(len(data))}
	j.images = append(j.images, data...)
	return saved
}

func (j *journal) bytes(s span) []byte { return j.images[s.start:][:s.length] }

func (j *journal) hold(object undoObject) uint32 {
	j.objects = append(j.objects, object)
	return uint32(len(j.objects))
}

// remember adds a step that restores the item's key, even if that has expired: the clock may
// resume from an earlier time. The key is about to hold a flat value of nextBytes, or none.
func (j *journal) remember(it *Item, nextBytes int) *step {
	j.steps = append(j.steps, step{hash: it.hash, space: it.space, key: j.save(it.key)})
	added := &j.steps[len(j.steps)-1]
	if r := it.place.record; r != nil {
		flat, large := it.place.segment.value(r)
		added.kind, added.expiry = r.kind(), r.expiry()
		if large != nil || len(flat) > maxInlineRecord && !reusable(flat, nextBytes) {
			added.object = j.hold(undoObject{tree: large, flat: flat})
		} else {
			added.flat = j.save(flat)
		}
	}
	return added
}

// oldFlat returns the flat value that a step restores.
func (j *journal) oldFlat(st *step) []byte {
	if st.object != 0 {
		return j.objects[st.object-1].flat
	}
	return j.bytes(st.flat)
}

// deferredStep returns the step that will encode the item's flat value, if there is one. A number
// left by an older journal can point anywhere, so the key is compared.
func (j *journal) deferredStep(it *Item) *step {
	if it.place.record == nil {
		return nil
	}
	at := it.place.record.slot() - j.first
	if at >= uint32(len(j.steps)) {
		return nil
	}
	found := &j.steps[at]
	if !found.deferred || found.hash != it.hash || found.space != it.space || string(j.bytes(found.key)) != string(it.key) {
		return nil
	}
	return found
}

// recordReplace comes before the item's key gets new content, and reports whether it added a step.
func (j *journal) recordReplace(it *Item, c *content) bool {
	if c.tree != nil {
		j.recordTree(it, c)
		return true
	}
	// A write over an expired key replaces it whole, since some nodes have freed it already.
	patchable := it.Kind == c.kind && it.tree == nil
	if earlier := j.deferredStep(it); earlier != nil {
		earlier.patchable = earlier.patchable && patchable
		j.deferredBytes += max(0, len(c.flat)-len(it.Value))
		return false
	}
	added := j.remember(it, len(c.flat))
	added.deferred, added.patchable = true, patchable
	j.deferredBytes += headerBytes + len(it.key) + len(c.flat)
	return true
}

func (j *journal) recordTree(it *Item, c *content) {
	if c.tree == it.tree {
		j.selectTree(it)
		j.encoded = codec.AppendInt64(append(j.encoded, opExpireTree), c.expiry)
		j.steps = append(j.steps, step{
			hash: it.hash, space: it.space, key: j.selectedKey,
			kind: it.Kind, expiry: it.Expiry, object: j.hold(undoObject{tree: it.tree}),
		})
		return
	}
	j.selected, j.selectedKey = c.tree, j.remember(it, 0).key
	j.encoded = appendNewTree(j.encoded, it.space, it.key, c.kind, c.expiry)
	c.tree.ordered.Scan(func(item ranked) bool {
		j.encoded = appendInsert(j.encoded, item.entry)
		return true
	})
}

func (j *journal) selectTree(it *Item) {
	if j.selected != it.tree {
		j.selected, j.selectedKey = it.tree, j.save(it.key)
		j.encoded = appendKeyed(j.encoded, opSelectTree, it.space, it.key)
	}
}

func (j *journal) recordDelete(it *Item) {
	j.remember(it, 0)
	j.encoded = appendKeyed(j.encoded, opDelete, it.space, it.key)
	j.selected, j.removedKeys = nil, true
}

func (j *journal) recordFlush(space Space, old *table) {
	j.steps = append(j.steps, step{action: restoreFlushed, space: space, object: j.hold(undoObject{table: old})})
	j.encoded = append(j.encoded, opFlush, byte(space))
	j.selected, j.removedKeys = nil, true
}

// recordShare comes before the source's tree is written to the target.
func (j *journal) recordShare(source, target *Item) {
	j.selectTree(source)
	j.encoded = codec.AppendBytes(append(j.encoded, opShareTree), target.key)
	j.remember(target, 0)
	j.selected = nil
}

func (j *journal) recordEdit(it *Item, entry *Entry, insert bool) {
	j.selectTree(it)
	if insert {
		j.encoded = appendInsert(j.encoded, entry)
		j.rememberEntry(it, uninsert, entry)
	} else {
		j.encoded = codec.AppendBytes(codec.AppendInt64(append(j.encoded, opRemove), entry.Rank), entry.Member)
		j.rememberEntry(it, reinsert, entry)
	}
}

func (j *journal) recordRemoveRange(it *Item, from, to int) {
	j.selectTree(it)
	j.encoded = codec.AppendCount(codec.AppendCount(append(j.encoded, opRemoveRange), from), to)
	for index := from; index < to; index++ {
		j.rememberEntry(it, reinsert, it.tree.at(index))
	}
}

func (j *journal) rememberEntry(it *Item, action undoAction, entry *Entry) {
	j.steps = append(j.steps, step{
		action: action, hash: it.hash, space: it.space, key: j.selectedKey, object: j.hold(undoObject{entry: entry}),
	})
	j.stamp(it.place.record)
}
