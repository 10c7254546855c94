package command

import (
	"strconv"

	"sluice/resp"
	"sluice/store"
)

func init() {
	const pairs = "key field value [field value ...]"
	register("hash",
		keyed("hget", 3, 0, getField, "key field", "Returns a field's value."),
		keyed("hmget", -3, 0, getFields, "key field [field ...]", "Returns several fields' values."),
		keyed("hexists", 3, 0, hasField, "key field", "Says whether a field exists."),
		keyed("hstrlen", 3, 0, measureField, "key field", "Returns the length of a field's value."),
		keyed("hlen", 2, 0, func(c *Context) { countEntries(c, store.Hash) }, "key", "Counts a hash's fields."),
		keyed("hgetall", 2, 0, func(c *Context) { listHash(c, true, true) }, "key", "Returns all fields and values, oldest first."),
		keyed("hkeys", 2, 0, func(c *Context) { listHash(c, true, false) }, "key", "Returns all fields."),
		keyed("hvals", 2, 0, func(c *Context) { listHash(c, false, true) }, "key", "Returns all values."),
		keyed("hset", -4, Write|Grows, func(c *Context) { setFields(c, true) }, pairs, "Stores fields."),
		keyed("hmset", -4, Write|Grows, func(c *Context) { setFields(c, false) }, pairs, "Stores fields."),
		keyed("hsetnx", 4, Write|Grows, setNewField, "key field value", "Stores a field unless it exists."),
		keyed("hincrby", 4, Write|Grows, incrementField, "key field increment", "Adds to an integer field."),
		keyed("hincrbyfloat", 4, Write|Grows, incrementFloatField, "key field increment", "Adds to a floating-point field."),
		keyed("hdel", -3, Write, func(c *Context) { removeMembers(c, store.Hash) }, "key field [field ...]", "Deletes fields."),
	)
}

func (c *Context) writeField(hash *store.Item, field []byte) {
	if entry, found := hash.Lookup(field); found {
		c.Out.Bulk(entry.Value)
	} else {
		c.Out.Null()
	}
}

func getField(c *Context) {
	if hash := c.find(c.Args[1]); c.holds(&hash, store.Hash) {
		c.writeField(&hash, c.Args[2])
	}
}

func getFields(c *Context) {
	if hash := c.find(c.Args[1]); c.holds(&hash, store.Hash) {
		c.Out.Array(len(c.Args) - 2)
		for _, field := range c.Args[2:] {
			if c.writeField(&hash, field); c.replyTooLarge() {
				return
			}
		}
	}
}

func hasField(c *Context) {
	if hash := c.find(c.Args[1]); c.holds(&hash, store.Hash) {
		_, found := hash.Lookup(c.Args[2])
		c.Out.Flag(found)
	}
}

func measureField(c *Context) {
	if hash := c.find(c.Args[1]); c.holds(&hash, store.Hash) {
		entry, _ := hash.Lookup(c.Args[2])
		c.Out.Int(int64(len(entry.Value)))
	}
}

func listHash(c *Context, fields, values bool) {
	hash := c.find(c.Args[1])
	if !c.holds(&hash, store.Hash) {
		return
	}
	if fields && values {
		c.Out.Map(hash.Len())
	} else {
		c.Out.Array(hash.Len())
	}
	for entry := range hash.Ascend(0) {
		if fields {
			c.Out.Bulk(entry.Member)
		}
		if values {
			c.Out.Bulk(entry.Value)
		}
		if c.replyTooLarge() {
			return
		}
	}
}

// fieldEntry finds a field. A missing one is ranked behind all others, and has the value 0.
func fieldEntry(hash *store.Item, field []byte) (store.Entry, bool) {
	entry, found := hash.Lookup(field)
	if !found {
		entry = store.Entry{Member: field, Value: zeroText, Rank: nextRank(hash)}
	}
	return entry, found
}

func putField(hash *store.Item, field, value []byte, rank int64) {
	hash.SetEntry(store.Hash, store.Entry{Member: field, Value: value, Rank: rank}, hash.Expiry)
}

func setFields(c *Context, replyCount bool) {
	hash := c.find(c.Args[1])
	if !c.paired(2) || !c.holds(&hash, store.Hash) {
		return
	}
	var added int64
	for rest := c.Args[2:]; len(rest) > 0; rest = rest[2:] {
		entry, found := fieldEntry(&hash, rest[0])
		if putField(&hash, rest[0], rest[1], entry.Rank); !found {
			added++
		}
	}
	if replyCount {
		c.Out.Int(added)
	} else {
		c.Out.OK()
	}
}

func setNewField(c *Context) {
	if hash := c.find(c.Args[1]); c.holds(&hash, store.Hash) {
		entry, found := fieldEntry(&hash, c.Args[2])
		if !found {
			putField(&hash, c.Args[2], c.Args[3], entry.Rank)
		}
		c.Out.Flag(!found)
	}
}

func incrementField(c *Context) {
	increment, ok := c.integer(c.Args[3])
	hash := c.find(c.Args[1])
	if !ok || !c.holds(&hash, store.Hash) {
		return
	}
	entry, _ := fieldEntry(&hash, c.Args[2])
	n, ok := resp.ParseInt(entry.Value)
	if !ok {
		c.Out.Error("ERR hash value is not an integer")
		return
	}
	if n, ok = addInt64(n, increment); !ok {
		c.Out.Error(errOverflow)
		return
	}
	putField(&hash, c.Args[2], strconv.AppendInt(c.Executor.digits[:0], n, 10), entry.Rank)
	c.Out.Int(n)
}

func incrementFloatField(c *Context) {
	increment, ok := parseLongDouble(c.Args[3])
	if !ok {
		c.Out.Error(errNotFloat)
		return
	}
	if increment.isInf() {
		c.Out.Error("ERR value is NaN or Infinity")
		return
	}
	hash := c.find(c.Args[1])
	if !c.holds(&hash, store.Hash) {
		return
	}
	entry, _ := fieldEntry(&hash, c.Args[2])
	old, ok := parseLongDouble(entry.Value)
	if !ok {
		c.Out.Error("ERR hash value is not a float")
	} else if sum, ok := c.writeFloatSum(old, increment); ok {
		putField(&hash, c.Args[2], sum, entry.Rank)
	}
}
