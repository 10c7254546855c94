package command

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"sluice/resp"
	"sluice/store"
)

const (
	maxKeyPatternBytes = 1024
	// A walk over keys reads the clock after about this many steps of matching.
	matchStepsPerClockRead = 1 << 20

	errNoSuchKey = "ERR no such key"
)

func init() {
	const several = "key [key ...]"
	twoKeys := Keys{First: 1, Last: 2, Step: 1}
	register("generic",
		&Spec{Name: "del", Arity: -2, Flags: Write, Keys: allKeys, Run: deleteKeys, Syntax: several, Summary: "Deletes keys."},
		&Spec{Name: "unlink", Arity: -2, Flags: Write, Keys: allKeys, Run: deleteKeys, Syntax: several, Summary: "Deletes keys."},
		&Spec{Name: "exists", Arity: -2, Keys: allKeys, Run: countExisting, Syntax: several, Summary: "Counts the keys that exist."},
		&Spec{Name: "touch", Arity: -2, Keys: allKeys, Run: countExisting, Syntax: several, Summary: "Counts the keys that exist."},
		&Spec{Name: "type", Arity: 2, Keys: firstKey, Run: reportType, Syntax: "key", Summary: "Returns the type of a key's value."},
		&Spec{
			Name: "rename", Arity: 3, Flags: Write, Keys: twoKeys, Run: renameKey,
			Syntax: "key newkey", Summary: "Renames a key, which keeps its expiry.",
		},
		&Spec{
			Name: "renamenx", Arity: 3, Flags: Write, Keys: twoKeys, Run: renameToNewKey,
			Syntax: "key newkey", Summary: "Renames a key, unless the new name is taken.",
		},
		&Spec{Name: "keys", Arity: 2, Flags: Slow, Run: listKeys, Syntax: "pattern", Summary: "Returns every key that matches a pattern."},
		&Spec{
			Name: "scan", Arity: -2, Flags: Slow, Run: scanKeys,
			Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Returns some keys, and a cursor for the rest.",
		},
	)
	register("server",
		&Spec{Name: "dbsize", Arity: 1, Flags: Slow, Run: countKeys, Summary: "Counts the keys of the database."},
		&Spec{
			Name: "flushdb", Arity: -1, Flags: Write, Run: func(c *Context) { flushSpaces(c, c.DB, c.DB+1) },
			Syntax: "[ASYNC | SYNC]", Summary: "Deletes every key of the database.",
		},
		&Spec{
			Name: "flushall", Arity: -1, Flags: Write, Run: func(c *Context) { flushSpaces(c, 0, store.Databases) },
			Syntax: "[ASYNC | SYNC]", Summary: "Deletes every key of every database.",
		},
	)
}

func deleteKeys(c *Context) {
	var deleted int64
	for _, key := range c.Args[1:] {
		if item := c.find(key); item.Delete() {
			deleted++
		}
	}
	c.Out.Int(deleted)
}

func countExisting(c *Context) {
	var found int64
	for _, key := range c.Args[1:] {
		if item := c.find(key); item.Exists() {
			found++
		}
	}
	c.Out.Int(found)
}

// redisType gives limiters' keys the nearest of Redis's types, since tools reject any other name.
func redisType(kind store.Kind) string {
	switch kind {
	case store.None:
		return "none"
	case store.Hash:
		return "hash"
	case store.SortedSet, store.Holders:
		return "zset"
	case store.List:
		return "list"
	default:
		return "string"
	}
}

func reportType(c *Context) { c.Out.Status(redisType(c.find(c.Args[1]).Kind)) }

// renamable finds the key to rename, or replies with why it cannot be.
func (c *Context) renamable() (item store.Item, ok bool) {
	switch item = c.find(c.Args[1]); {
	case !item.Exists():
		c.Out.Error(errNoSuchKey)
	case len(c.Args[2]) > MaxKeyBytes:
		c.Out.Error(errKeyTooLong)
	default:
		ok = c.hasRoom(&item, len(c.Args[2]) <= len(c.Args[1]))
	}
	return item, ok
}

func renameKey(c *Context) {
	if item, ok := c.renamable(); ok {
		item.Rename(c.Args[2])
		c.Out.OK()
	}
}

func renameToNewKey(c *Context) {
	if item, ok := c.renamable(); ok {
		free := c.find(c.Args[2]).Kind == store.None
		if free {
			item.Rename(c.Args[2])
		}
		c.Out.Flag(free)
	}
}

// inTime is asked by commands whose work is not bounded by their arguments or reply, so that a
// transaction full of them cannot hold the store. Once the time is up it replies with an error.
func (c *Context) inTime() bool {
	if time.Now().After(c.Deadline) {
		c.Out.Error("ERR '" + c.Spec.Name + "' ran out of time (--script-timeout): ask for less at once")
		return false
	}
	return true
}

func countKeys(c *Context) {
	if c.inTime() {
		c.Out.Int(int64(c.Store.Count(c.DB)))
	}
}

func flushSpaces(c *Context, from, to store.Space) {
	if len(c.Args) > 2 || len(c.Args) == 2 && !is(c.Args[1], "sync") && !is(c.Args[1], "async") {
		c.Out.Error(errSyntax)
		return
	}
	for space := from; space < to; space++ {
		c.Store.Flush(space)
	}
	c.Out.OK()
}

// keySearch is one call of KEYS or SCAN.
type keySearch struct {
	pattern []byte
	ofType  []byte
	typed   bool
	cursor  uint64
	count   int

	found   int
	encoded resp.Writer
}

// run moves the cursor and collects the keys that match. If that fails it replies.
func (s *keySearch) run(c *Context) bool {
	if len(s.pattern) > maxKeyPatternBytes {
		c.Out.Error("ERR pattern is longer than 1024 bytes")
		return false
	}
	ok, steps := c.inTime(), 0
	if !ok {
		return false
	}
	s.cursor = c.Store.Scan(c.DB, s.cursor, s.count, func(key []byte, kind store.Kind) {
		if steps += (len(key) + 1) * (len(s.pattern) + 1); ok && steps > matchStepsPerClockRead {
			ok, steps = c.inTime(), 0
		}
		if ok && len(s.encoded.Buf) <= MaxReplyBytes && (!s.typed || is(s.ofType, redisType(kind))) && matchGlob(s.pattern, key) {
			s.encoded.Bulk(key)
			s.found++
		}
	})
	return ok
}

func (s *keySearch) writeKeys(out *resp.Writer) {
	out.Array(s.found)
	out.Raw(s.encoded.Buf)
}

func listKeys(c *Context) {
	if search := (keySearch{pattern: c.Args[1], count: math.MaxInt}); search.run(c) {
		search.writeKeys(c.Out)
	}
}

func scanKeys(c *Context) {
	cursor, err := strconv.ParseUint(string(bytes.TrimPrefix(c.Args[1], []byte("+"))), 10, 64)
	if err != nil {
		c.Out.Error("ERR invalid cursor")
		return
	}
	search := keySearch{pattern: []byte("*"), cursor: cursor, count: 10}
	for rest := c.Args[2:]; len(rest) > 0; rest = rest[2:] {
		valid := len(rest) > 1
		switch {
		case valid && is(rest[0], "match"):
			search.pattern = rest[1]
		case valid && is(rest[0], "type"):
			search.ofType, search.typed = rest[1], true
		case valid && is(rest[0], "count"):
			count, ok := c.integer(rest[1])
			if !ok {
				return
			}
			search.count, valid = int(count), count > 0
		default:
			valid = false
		}
		if !valid {
			c.Out.Error(errSyntax)
			return
		}
	}
	if search.run(c) {
		c.Out.Array(2)
		c.Out.BulkString(strconv.FormatUint(search.cursor, 10))
		search.writeKeys(c.Out)
	}
}
