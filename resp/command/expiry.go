package command

import (
	"math"

	"sluice/store"
)

func init() {
	setter := func(name, unit string, form timeForm) *Spec {
		return &Spec{
			Name: name, Arity: -3, Flags: Write, Keys: firstKey, Run: func(c *Context) { expireKey(c, form) },
			Syntax: "key " + unit + " [NX | XX | GT | LT]", Summary: "Sets when a key expires.",
		}
	}
	getter := func(name, summary string, form timeForm) *Spec {
		return &Spec{Name: name, Arity: 2, Keys: firstKey, Run: func(c *Context) { reportExpiry(c, form) }, Syntax: "key", Summary: summary}
	}
	register("generic",
		setter("expire", "seconds", inSeconds),
		setter("pexpire", "milliseconds", inMillis),
		setter("expireat", "unix-time-seconds", atSeconds),
		setter("pexpireat", "unix-time-milliseconds", atMillis),
		getter("ttl", "Returns the seconds that a key has left.", inSeconds),
		getter("pttl", "Returns the milliseconds that a key has left.", inMillis),
		getter("expiretime", "Returns when a key expires, in Unix seconds.", atSeconds),
		getter("pexpiretime", "Returns when a key expires, in Unix milliseconds.", atMillis),
		&Spec{Name: "persist", Arity: 2, Flags: Write, Keys: firstKey, Run: persistKey, Syntax: "key", Summary: "Removes a key's expiry."},
	)
}

// timeForm is one of the four ways in which commands spell an expiry.
type timeForm struct{ seconds, relative bool }

var (
	inSeconds = timeForm{seconds: true, relative: true}
	inMillis  = timeForm{relative: true}
	atSeconds = timeForm{seconds: true}
	atMillis  = timeForm{}
)

// Redis names the last millisecond in which a key lives, and the store the first microsecond in
// which it is gone. Microseconds cannot reach as far, so past farMillis (about the year 4200) the
// store's expiry goes up by one for each millisecond. That keeps TTLs exact for 290 million years.
const (
	farMillis = 1 << 46
	farExpiry = (farMillis + 1) * 1000
)

func expiryAfter(lastMillis int64) int64 {
	if lastMillis <= farMillis {
		return (max(lastMillis, 0) + 1) * 1000
	}
	return farExpiry + min(lastMillis-farMillis, store.Never-1-farExpiry)
}

func lastMillisBefore(expiry int64) int64 {
	if expiry <= farExpiry {
		return (expiry - 1) / 1000
	}
	return expiry - farExpiry + farMillis
}

func (c *Context) nowMillis() int64 { return c.Store.Now() / 1000 }

// storeExpiry converts a key's last millisecond. One that is not in the future deletes the key.
func (c *Context) storeExpiry(lastMillis int64) int64 {
	if lastMillis <= c.nowMillis() {
		return c.Store.Now()
	}
	return expiryAfter(lastMillis)
}

// lastMillis parses an expiry of at least the given amount. If that fails it replies.
func (c *Context) lastMillis(word []byte, form timeForm, least int64) (int64, bool) {
	n, ok := c.integer(word)
	if !ok {
		return 0, false
	}
	ok = n >= least
	if form.seconds {
		ok = ok && n <= math.MaxInt64/1000 && n >= math.MinInt64/1000
		n *= 1000
	}
	if form.relative && ok {
		n, ok = addInt64(n, c.nowMillis())
	}
	if !ok {
		c.Out.Error("ERR invalid expire time in '" + c.Spec.Name + "' command")
	}
	return n, ok
}

// positiveExpiry parses the expiry that comes with a value.
func (c *Context) positiveExpiry(word []byte, form timeForm) (int64, bool) {
	last, ok := c.lastMillis(word, form, 1)
	return c.storeExpiry(last), ok
}

func expireKey(c *Context, form timeForm) {
	var nx, xx, gt, lt bool
	for _, word := range c.Args[3:] {
		switch {
		case is(word, "nx"):
			nx = true
		case is(word, "xx"):
			xx = true
		case is(word, "gt"):
			gt = true
		case is(word, "lt"):
			lt = true
		default:
			c.Out.Error("ERR Unsupported option " + string(clip(word)))
			return
		}
	}
	if nx && (xx || gt || lt) {
		c.Out.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
		return
	}
	if gt && lt {
		c.Out.Error("ERR GT and LT options at the same time are not compatible")
		return
	}
	last, ok := c.lastMillis(c.Args[2], form, math.MinInt64)
	if !ok {
		return
	}
	item := c.find(c.Args[1])
	refused := xx || gt
	if item.Expiry != store.Never {
		current := lastMillisBefore(item.Expiry)
		refused = nx || gt && last <= current || lt && last >= current
	}
	if refused || !item.Exists() {
		c.Out.Int(0)
		return
	}
	item.SetExpiry(c.storeExpiry(last))
	c.Out.Int(1)
}

func reportExpiry(c *Context, form timeForm) {
	switch item := c.find(c.Args[1]); {
	case !item.Exists():
		c.Out.Int(-2)
	case item.Expiry == store.Never:
		c.Out.Int(-1)
	default:
		n := lastMillisBefore(item.Expiry)
		if form.relative {
			n -= c.nowMillis()
		}
		if form.seconds {
			n = (n + 500) / 1000
		}
		c.Out.Int(n)
	}
}

func persistKey(c *Context) {
	item := c.find(c.Args[1])
	expires := item.Expiry != store.Never
	if expires {
		item.SetExpiry(store.Never)
	}
	c.Out.Flag(expires)
}
