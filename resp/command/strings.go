package command

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"sluice/store"
)

const (
	expirySyntax     = "EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds"
	comparisonSyntax = "IFEQ value | IFNE value | IFDEQ digest | IFDNE digest"
)

func init() {
	pairs := Keys{First: 1, Last: -1, Step: 2}
	register("string",
		&Spec{Name: "get", Arity: 2, Keys: firstKey, Run: getString, Syntax: "key", Summary: "Returns a string."},
		&Spec{Name: "mget", Arity: -2, Keys: allKeys, Run: getStrings, Syntax: "key [key ...]", Summary: "Returns several strings."},
		&Spec{Name: "strlen", Arity: 2, Keys: firstKey, Run: measureString, Syntax: "key", Summary: "Returns a string's length."},
		&Spec{Name: "digest", Arity: 2, Flags: Slow, Keys: firstKey, Run: digestString, Syntax: "key", Summary: "Returns a string's XXH3 hash."},
		&Spec{Name: "getdel", Arity: 2, Flags: Write, Keys: firstKey, Run: takeString, Syntax: "key", Summary: "Returns a string and deletes it."},
		&Spec{
			Name: "getex", Arity: -2, Flags: Write, Keys: firstKey, Run: getAndExpire,
			Syntax: "key [" + expirySyntax + " | PERSIST]", Summary: "Returns a string and sets its expiry.",
		},
		&Spec{
			Name: "delex", Arity: -2, Flags: Write | Slow, Keys: firstKey, Run: deleteIf,
			Syntax: "key [" + comparisonSyntax + "]", Summary: "Deletes a key if its value meets a condition.",
		},
		&Spec{
			Name: "set", Arity: -3, Flags: Write | Grows, Keys: firstKey, Run: setString,
			Syntax: "key value [NX | XX | " + comparisonSyntax + "] [GET] [" + expirySyntax + " | KEEPTTL]", Summary: "Stores a string.",
		},
		&Spec{
			Name: "setnx", Arity: 3, Flags: Write | Grows | Steady, Keys: firstKey, Run: setNewStrings,
			Syntax: "key value", Summary: "Stores a string unless the key exists.",
		},
		&Spec{
			Name: "setex", Arity: 4, Flags: Write | Grows, Keys: firstKey, Run: func(c *Context) { setExpiringString(c, inSeconds) },
			Syntax: "key seconds value", Summary: "Stores a string that expires.",
		},
		&Spec{
			Name: "psetex", Arity: 4, Flags: Write | Grows, Keys: firstKey, Run: func(c *Context) { setExpiringString(c, inMillis) },
			Syntax: "key milliseconds value", Summary: "Stores a string that expires.",
		},
		&Spec{
			Name: "getset", Arity: 3, Flags: Write | Grows, Keys: firstKey, Run: swapString,
			Syntax: "key value", Summary: "Stores a string and returns the one before.",
		},
		&Spec{
			Name: "mset", Arity: -3, Flags: Write | Grows, Keys: pairs, Run: setStrings,
			Syntax: "key value [key value ...]", Summary: "Stores several strings.",
		},
		&Spec{
			Name: "msetnx", Arity: -3, Flags: Write | Grows | Steady, Keys: pairs, Run: setNewStrings,
			Syntax: "key value [key value ...]", Summary: "Stores several strings unless one of the keys exists.",
		},
	)
}

// stringOption is a set of the keywords that SET, GETEX, DELEX and INCREX draw from.
type stringOption uint32

const (
	withEX stringOption = 1 << iota
	withPX
	withEXAT
	withPXAT
	withKeepTTL
	withPersist
	withNX
	withXX
	withGet
	withIfEq
	withIfNe
	withIfDigestEq
	withIfDigestNe
	withByInt
	withByFloat
	withLowerBound
	withUpperBound
	withSaturate
	withENX

	anyTime       = withEX | withPX | withEXAT | withPXAT
	anyExpiry     = anyTime | withKeepTTL | withPersist
	anyComparison = withIfEq | withIfNe | withIfDigestEq | withIfDigestNe
	anyIncrement  = withByInt | withByFloat
	anyWithValue  = anyTime | anyComparison | anyIncrement | withLowerBound | withUpperBound
)

var stringKeywords = [...]struct {
	keyword        string
	option, rivals stringOption
}{
	{"ex", withEX, anyExpiry},
	{"px", withPX, anyExpiry},
	{"nx", withNX, withXX},
	{"xx", withXX, withNX},
	{"exat", withEXAT, anyExpiry},
	{"pxat", withPXAT, anyExpiry},
	{"keepttl", withKeepTTL, anyExpiry},
	{"persist", withPersist, anyExpiry | withENX},
	{"get", withGet, 0},
	{"byint", withByInt, anyIncrement},
	{"byfloat", withByFloat, anyIncrement},
	{"lbound", withLowerBound, 0},
	{"ubound", withUpperBound, 0},
	{"saturate", withSaturate, 0},
	{"enx", withENX, withPersist},
	{"ifeq", withIfEq, anyComparison | withNX | withXX},
	{"ifne", withIfNe, anyComparison | withNX | withXX},
	{"ifdeq", withIfDigestEq, anyComparison | withNX | withXX},
	{"ifdne", withIfDigestNe, anyComparison | withNX | withXX},
}

// stringOptions is what a command's keywords said.
type stringOptions struct {
	given          stringOption
	time, compared []byte
}

func (o *stringOptions) has(options stringOption) bool { return o.given&options != 0 }

// take reads one keyword, and its value if it has one. It returns 0 for a syntax error.
func (o *stringOptions) take(words [][]byte, allowed stringOption) (option stringOption, value []byte, rest [][]byte) {
	for i := range stringKeywords {
		known := &stringKeywords[i]
		if !is(words[0], known.keyword) {
			continue
		}
		option, rest = known.option, words[1:]
		if option&allowed == 0 || o.has(known.rivals&^option) || option&anyWithValue != 0 && len(rest) == 0 {
			break
		}
		if o.given |= option; option&anyWithValue != 0 {
			value, rest = rest[0], rest[1:]
		}
		if option&anyTime != 0 {
			o.time = value
		} else if option&anyComparison != 0 {
			o.compared = value
		}
		return option, value, rest
	}
	return 0, nil, nil
}

// parse reads all the keywords. If that fails it replies.
func (o *stringOptions) parse(c *Context, words [][]byte, allowed stringOption) bool {
	for len(words) > 0 {
		var option stringOption
		if option, _, words = o.take(words, allowed); option == 0 {
			c.Out.Error(errSyntax)
			return false
		}
	}
	return true
}

// expiry returns the time given, or Never. If it is not valid it replies.
func (o *stringOptions) expiry(c *Context) (int64, bool) {
	if !o.has(anyTime) {
		return store.Never, true
	}
	return c.positiveExpiry(o.time, timeForm{seconds: o.has(withEX | withEXAT), relative: o.has(withEX | withPX)})
}

const (
	digestDigits = 16
	errBadDigest = "ERR must be exactly 16 hexadecimal characters"
)

func stringDigest(value []byte) (digits [digestDigits]byte) {
	var sum [8]byte
	binary.BigEndian.PutUint64(sum[:], xxh3.Hash(value))
	hex.Encode(digits[:], sum[:])
	return digits
}

// compare tests a value against the comparison given, if any. Only a digest can be invalid.
func (o *stringOptions) compare(value []byte) (met, valid bool) {
	switch {
	case o.has(withIfEq | withIfNe):
		return bytes.Equal(value, o.compared) == o.has(withIfEq), true
	case o.has(withIfDigestEq | withIfDigestNe):
		digits := stringDigest(value)
		return bytes.EqualFold(digits[:], o.compared) == o.has(withIfDigestEq), len(o.compared) == digestDigits
	}
	return true, true
}

func (c *Context) writeString(item *store.Item) {
	if item.Kind == store.String {
		c.Out.Bulk(item.Value)
	} else {
		c.Out.Null()
	}
}

func getString(c *Context) {
	if item := c.find(c.Args[1]); c.holds(&item, store.String) {
		c.writeString(&item)
	}
}

func getStrings(c *Context) {
	c.Out.Array(len(c.Args) - 1)
	for _, key := range c.Args[1:] {
		item := c.find(key)
		if c.writeString(&item); c.replyTooLarge() {
			return
		}
	}
}

func measureString(c *Context) {
	if item := c.find(c.Args[1]); c.holds(&item, store.String) {
		c.Out.Int(int64(len(item.Value)))
	}
}

func digestString(c *Context) {
	if item := c.find(c.Args[1]); !item.Exists() {
		c.Out.Null()
	} else if c.holds(&item, store.String) {
		digits := stringDigest(item.Value)
		c.Out.Bulk(digits[:])
	}
}

func takeString(c *Context) {
	if item := c.find(c.Args[1]); c.holds(&item, store.String) {
		if c.writeString(&item); !c.replyTooLarge() {
			item.Delete()
		}
	}
}

func swapString(c *Context) {
	if item := c.find(c.Args[1]); c.holds(&item, store.String) {
		if c.writeString(&item); !c.replyTooLarge() {
			item.Put(store.String, c.Args[2], store.Never)
		}
	}
}

func getAndExpire(c *Context) {
	var options stringOptions
	if !options.parse(c, c.Args[2:], anyTime|withPersist) {
		return
	}
	item := c.find(c.Args[1])
	if !item.Exists() {
		c.Out.Null()
		return
	}
	if !c.holds(&item, store.String) {
		return
	}
	if expiry, ok := options.expiry(c); ok {
		c.Out.Bulk(item.Value)
		if options.has(anyTime) || options.has(withPersist) && item.Expiry != store.Never {
			item.SetExpiry(expiry)
		}
	}
}

func deleteIf(c *Context) {
	if len(c.Args) != 2 && len(c.Args) != 4 {
		c.Out.Error(wrongArity(c.Spec))
		return
	}
	item := c.find(c.Args[1])
	if len(c.Args) == 2 || !item.Exists() {
		c.Out.Flag(item.Delete())
		return
	}
	if item.Kind != store.String {
		c.Out.Error("ERR Key should be of string type if conditions are specified")
		return
	}
	var options stringOptions
	if option, _, _ := options.take(c.Args[2:], anyComparison); option == 0 {
		c.Out.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	} else if met, valid := options.compare(item.Value); valid {
		c.Out.Flag(met && item.Delete())
	} else {
		c.Out.Error(errBadDigest)
	}
}

func setString(c *Context) {
	var options stringOptions
	if !options.parse(c, c.Args[3:], anyTime|withKeepTTL|withNX|withXX|withGet|anyComparison) {
		return
	}
	expiry, ok := options.expiry(c)
	if !ok {
		return
	}
	item := c.find(c.Args[1])
	if options.has(withGet) && !c.holds(&item, store.String) {
		return
	}
	met := !options.has(withXX | withIfEq | withIfDigestEq)
	if item.Exists() {
		met = !options.has(withNX)
	}
	if met && item.Exists() && options.has(anyComparison) {
		if !c.holds(&item, store.String) {
			return
		}
		if met, ok = options.compare(item.Value); !ok {
			c.Out.Error(errBadDigest)
			return
		}
	}
	switch {
	case options.has(withGet):
		c.writeString(&item)
	case met:
		c.Out.OK()
	default:
		c.Out.Null()
	}
	if options.has(withKeepTTL) {
		expiry = item.Expiry
	}
	if met && !c.replyTooLarge() {
		item.Put(store.String, c.Args[2], expiry)
	}
}

func setExpiringString(c *Context, form timeForm) {
	if expiry, ok := c.positiveExpiry(c.Args[2], form); ok {
		item := c.find(c.Args[1])
		item.Put(store.String, c.Args[3], expiry)
		c.Out.OK()
	}
}

// paired reports whether the arguments from an index on come in pairs, and replies if not.
func (c *Context) paired(from int) bool {
	if (len(c.Args)-from)%2 != 0 {
		c.Out.Error(wrongArity(c.Spec))
		return false
	}
	return true
}

func (c *Context) putStrings() {
	for rest := c.Args[1:]; len(rest) > 0; rest = rest[2:] {
		item := c.find(rest[0])
		item.Put(store.String, rest[1], store.Never)
	}
}

func setStrings(c *Context) {
	if c.paired(1) {
		c.putStrings()
		c.Out.OK()
	}
}

func setNewStrings(c *Context) {
	if !c.paired(1) {
		return
	}
	for rest := c.Args[1:]; len(rest) > 0; rest = rest[2:] {
		if item := c.find(rest[0]); item.Exists() {
			c.Out.Int(0)
			return
		}
	}
	c.putStrings()
	c.Out.Int(1)
}
