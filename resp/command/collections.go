package command

import (
	"sluice/resp"
	"sluice/store"
)

// keyed describes a command whose first argument is its only key.
func keyed(name string, arity int, flags Flags, run func(*Context), syntax, summary string) *Spec {
	return &Spec{Name: name, Arity: arity, Flags: flags, Keys: firstKey, Run: run, Syntax: syntax, Summary: summary}
}

// indexRange is the entries of a collection from one index up to, but not including, another.
type indexRange struct{ from, to int }

func (r indexRange) len() int { return r.to - r.from }

// clampIndexes turns Redis's inclusive indexes, which count from the end when negative, into a range.
func clampIndexes(start, stop int64, length int) indexRange {
	if start < 0 {
		start = max(start+int64(length), 0)
	}
	if stop < 0 {
		stop += int64(length)
	}
	if stop = min(stop, int64(length)-1); start > stop {
		return indexRange{}
	}
	return indexRange{int(start), int(stop) + 1}
}

// indexed parses "key start stop" and finds those entries. If that fails it replies.
func (c *Context) indexed(kind store.Kind) (item store.Item, entries indexRange, ok bool) {
	start, ok := c.integer(c.Args[2])
	if !ok {
		return item, entries, false
	}
	stop, ok := c.integer(c.Args[3])
	if item = c.find(c.Args[1]); !ok || !c.holds(&item, kind) {
		return item, entries, false
	}
	return item, clampIndexes(start, stop, item.Len()), true
}

// writeEntries writes a range, first or last entry first, and reports whether the reply had room.
func (c *Context) writeEntries(item *store.Item, entries indexRange, backwards bool, write func(*Context, store.Entry)) bool {
	left := entries.len()
	each := func(entry store.Entry) bool {
		write(c, entry)
		left--
		return left > 0 && !c.replyTooLarge()
	}
	switch {
	case left == 0:
	case backwards:
		item.Descend(entries.to - 1)(each)
	default:
		item.Ascend(entries.from)(each)
	}
	return !c.replyTooLarge()
}

// popCount parses how many entries to pop. If that fails it replies.
func (c *Context) popCount(word []byte) (int64, bool) {
	count, ok := resp.ParseInt(word)
	if !ok || count < 0 {
		c.Out.Error("ERR value is out of range, must be positive")
		return 0, false
	}
	return count, true
}

// endEntries is up to count entries from one end of a collection.
func endEntries(item *store.Item, count int64, fromBack bool) indexRange {
	length := item.Len()
	taken := int(min(count, int64(length)))
	if fromBack {
		return indexRange{length - taken, length}
	}
	return indexRange{0, taken}
}

// nextRank is a rank behind all of a collection's entries.
func nextRank(item *store.Item) int64 {
	if !item.Exists() {
		return 0
	}
	return item.At(item.Len()-1).Rank + 1
}

func countEntries(c *Context, kind store.Kind) {
	if item := c.find(c.Args[1]); c.holds(&item, kind) {
		c.Out.Int(int64(item.Len()))
	}
}

func removeMembers(c *Context, kind store.Kind) {
	item := c.find(c.Args[1])
	if !c.holds(&item, kind) {
		return
	}
	var removed int64
	for _, member := range c.Args[2:] {
		if item.RemoveMember(member) {
			removed++
		}
	}
	c.Out.Int(removed)
}
