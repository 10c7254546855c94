package command

import (
	"bytes"
	"slices"

	"sluice/store"
)

func init() {
	const elements = "key element [element ...]"
	register("list",
		keyed("lpush", -3, Write|Grows, func(c *Context) { pushElements(c, false) }, elements, "Adds elements at the front."),
		keyed("rpush", -3, Write|Grows, func(c *Context) { pushElements(c, true) }, elements, "Adds elements at the back."),
		keyed("lpop", -2, Write, func(c *Context) { popElements(c, false) }, "key [count]", "Removes and returns the first elements."),
		keyed("rpop", -2, Write, func(c *Context) { popElements(c, true) }, "key [count]", "Removes and returns the last elements."),
		keyed("llen", 2, 0, func(c *Context) { countEntries(c, store.List) }, "key", "Returns a list's length."),
		keyed("lindex", 3, 0, getElement, "key index", "Returns the element at an index."),
		keyed("lrange", 4, 0, getElements, "key start stop", "Returns a range of elements."),
		keyed("ltrim", 4, Write, trimList, "key start stop", "Keeps only a range of elements."),
		keyed("lset", 4, Write|Grows, setElement, "key index element", "Replaces the element at an index."),
		keyed("lrem", 4, Write|Slow, removeElements, "key count element", "Removes elements that equal one."),
	)
}

func pushElements(c *Context, atBack bool) {
	list := c.find(c.Args[1])
	if !c.holds(&list, store.List) {
		return
	}
	rank, step := int64(0), int64(-1)
	if atBack {
		rank, step = nextRank(&list), 1
	} else if list.Exists() {
		rank = list.At(0).Rank - 1
	}
	for _, element := range c.Args[2:] {
		list.SetEntry(store.List, store.Entry{Value: element, Rank: rank}, list.Expiry)
		rank += step
	}
	c.Out.Int(int64(list.Len()))
}

func writeElement(c *Context, entry store.Entry) { c.Out.Bulk(entry.Value) }

func popElements(c *Context, fromBack bool) {
	if len(c.Args) > 3 {
		c.Out.Error(wrongArity(c.Spec))
		return
	}
	count, counted, ok := int64(1), len(c.Args) == 3, true
	if counted {
		count, ok = c.popCount(c.Args[2])
	}
	switch list := c.find(c.Args[1]); {
	case !ok || !c.holds(&list, store.List):
	case !list.Exists() && counted:
		c.Out.NullArray()
	case !list.Exists():
		c.Out.Null()
	default:
		popped := endEntries(&list, count, fromBack)
		if counted {
			c.Out.Array(popped.len())
		}
		if c.writeEntries(&list, popped, fromBack, writeElement) {
			list.RemoveRange(popped.from, popped.to)
		}
	}
}

// elementIndex parses an index, which counts from the end when negative. One outside the list
// comes back negative. If it is not a number it replies.
func (c *Context) elementIndex(list *store.Item) (int, bool) {
	index, ok := c.integer(c.Args[2])
	switch length := int64(list.Len()); {
	case index < 0:
		index += length
	case index >= length:
		index = -1
	}
	return int(index), ok
}

func getElement(c *Context) {
	if list := c.find(c.Args[1]); !list.Exists() {
		c.Out.Null()
	} else if c.holds(&list, store.List) {
		switch index, ok := c.elementIndex(&list); {
		case !ok:
		case index < 0:
			c.Out.Null()
		default:
			c.Out.Bulk(list.At(index).Value)
		}
	}
}

func setElement(c *Context) {
	if list := c.find(c.Args[1]); !list.Exists() {
		c.Out.Error(errNoSuchKey)
	} else if c.holds(&list, store.List) {
		switch index, ok := c.elementIndex(&list); {
		case !ok:
		case index < 0:
			c.Out.Error("ERR index out of range")
		default:
			rank, expiry := list.At(index).Rank, list.Expiry
			list.RemoveRange(index, index+1)
			list.SetEntry(store.List, store.Entry{Value: c.Args[3], Rank: rank}, expiry)
			c.Out.OK()
		}
	}
}

func getElements(c *Context) {
	if list, elements, ok := c.indexed(store.List); ok {
		c.Out.Array(elements.len())
		c.writeEntries(&list, elements, false, writeElement)
	}
}

func trimList(c *Context) {
	if list, kept, ok := c.indexed(store.List); ok {
		list.Touch() // as in Redis, also when nothing goes
		list.RemoveRange(kept.to, list.Len())
		list.RemoveRange(0, kept.from)
		c.Out.OK()
	}
}

func removeElements(c *Context) {
	count, ok := c.integer(c.Args[2])
	list := c.find(c.Args[1])
	if !ok || !c.holds(&list, store.List) || !c.inTime() {
		return
	}
	var found []int
	index, step, elements := 0, 1, list.Ascend(0)
	if count < 0 {
		index, step, elements = list.Len()-1, -1, list.Descend(list.Len()-1)
	}
	for entry := range elements {
		if bytes.Equal(entry.Value, c.Args[3]) {
			if found = append(found, index); int64(len(found)*step) == count {
				break
			}
		}
		index += step
	}
	if step > 0 {
		slices.Reverse(found) // last first, so that the other indexes hold
	}
	for _, index := range found {
		list.RemoveRange(index, index+1)
	}
	c.Out.Int(int64(len(found)))
}
