package command

import (
	"math"
	"strconv"

	"sluice/resp"
	"sluice/store"
)

func init() {
	counter := func(name string, arity int, syntax, summary string, run func(*Context)) *Spec {
		return keyed(name, arity, Write|Grows|Steady, run, syntax, summary)
	}
	register("string",
		counter("incr", 2, "key", "Adds one to an integer.", func(c *Context) { addToCounter(c, 1) }),
		counter("decr", 2, "key", "Takes one from an integer.", func(c *Context) { addToCounter(c, -1) }),
		counter("incrby", 3, "key increment", "Adds to an integer.", incrementBy),
		counter("decrby", 3, "key decrement", "Takes from an integer.", decrementBy),
		counter("incrbyfloat", 3, "key increment", "Adds to a floating-point number.", incrementByFloat),
		counter("increx", -2,
			"key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] ["+expirySyntax+" | PERSIST] [ENX]",
			"Adds to a number within bounds, and sets its expiry.", incrementWithin),
	)
}

var zeroText = []byte("0")

// counterText is a string's value, or 0 for a missing one.
func counterText(item *store.Item) []byte {
	if item.Exists() {
		return item.Value
	}
	return zeroText
}

func (c *Context) putCounter(item *store.Item, n, expiry int64) {
	item.Put(store.String, strconv.AppendInt(c.Executor.digits[:0], n, 10), expiry)
}

func addToCounter(c *Context, increment int64) {
	item := c.find(c.Args[1])
	if !c.holds(&item, store.String) {
		return
	}
	n, ok := c.integer(counterText(&item))
	if !ok {
		return
	}
	if n, ok = addInt64(n, increment); !ok {
		c.Out.Error(errOverflow)
		return
	}
	c.putCounter(&item, n, item.Expiry)
	c.Out.Int(n)
}

func incrementBy(c *Context) {
	if n, ok := c.integer(c.Args[2]); ok {
		addToCounter(c, n)
	}
}

func decrementBy(c *Context) {
	if n, ok := c.integer(c.Args[2]); n == math.MinInt64 {
		c.Out.Error("ERR decrement would overflow")
	} else if ok {
		addToCounter(c, -n)
	}
}

func incrementByFloat(c *Context) {
	item := c.find(c.Args[1])
	if !c.holds(&item, store.String) {
		return
	}
	old, oldOK := parseLongDouble(counterText(&item))
	increment, incrementOK := parseLongDouble(c.Args[2])
	if !oldOK || !incrementOK {
		c.Out.Error(errNotFloat)
	} else if sum, ok := c.writeFloatSum(old, increment); ok {
		item.Put(store.String, sum, item.Expiry)
	}
}

// boundedIncrement is a call of INCREX.
type boundedIncrement struct {
	stringOptions
	by           int64
	byFloat      longDouble
	lower, upper []byte
}

func incrementWithin(c *Context) {
	call := boundedIncrement{by: 1}
	if problem := call.read(c.Args[2:]); problem != "" {
		c.Out.Error(problem)
	} else if call.has(withByFloat) {
		call.addFloat(c)
	} else {
		call.addInteger(c)
	}
}

func (b *boundedIncrement) read(words [][]byte) (problem string) {
	const allowed = anyTime | withPersist | withENX | anyIncrement | withLowerBound | withUpperBound | withSaturate
	for len(words) > 0 {
		option, value, rest := b.take(words, allowed&^b.given)
		var ok bool
		switch words = rest; option {
		case 0:
			return errSyntax
		case withByInt:
			if b.by, ok = resp.ParseInt(value); !ok {
				return "ERR Increment is not an integer or out of range"
			}
		case withByFloat:
			if b.byFloat, ok = parseLongDouble(value); !ok {
				return "ERR Increment is not a valid float"
			} else if b.byFloat.isInf() {
				return "ERR BYFLOAT increment cannot be Infinity"
			}
		case withLowerBound:
			b.lower = value
		case withUpperBound:
			b.upper = value
		}
	}
	return ""
}

// readBounds parses the bounds that were given over their defaults. If that fails it replies.
func readBounds[N int64 | longDouble](c *Context, b *boundedIncrement, lower, upper N, parse func([]byte) (N, bool), wanted string) (N, N, bool) {
	ok := true
	if b.has(withLowerBound) {
		if lower, ok = parse(b.lower); !ok {
			c.Out.Error("ERR LBOUND is not " + wanted)
		}
	}
	if ok && b.has(withUpperBound) {
		if upper, ok = parse(b.upper); !ok {
			c.Out.Error("ERR UBOUND is not " + wanted)
		}
	}
	return lower, upper, ok
}

// open makes the checks that both kinds of number share, and finds the key and its next expiry.
func (b *boundedIncrement) open(c *Context, crossed bool) (item store.Item, expiry int64, ok bool) {
	if crossed {
		c.Out.Error("ERR LBOUND can't be greater than UBOUND")
		return item, 0, false
	}
	if b.has(withENX) && !b.has(anyTime) {
		c.Out.Error("ERR ENX flag requires an expiration")
		return item, 0, false
	}
	if expiry, ok = b.expiry(c); !ok {
		return item, 0, false
	}
	item = c.find(c.Args[1])
	if !b.has(anyExpiry) || b.has(withENX) && item.Expiry != store.Never {
		expiry = item.Expiry
	}
	return item, expiry, c.holds(&item, store.String)
}

func (b *boundedIncrement) addInteger(c *Context) {
	lower, upper, ok := readBounds[int64](c, b, math.MinInt64, math.MaxInt64, resp.ParseInt, "an integer or out of range")
	if !ok {
		return
	}
	item, expiry, ok := b.open(c, lower > upper)
	if !ok {
		return
	}
	old, ok := c.integer(counterText(&item))
	if !ok {
		return
	}
	sum, fits := addInt64(old, b.by)
	switch {
	case fits && lower <= sum && sum <= upper:
	case !b.has(withSaturate):
		c.Out.Ints(old, 0)
		return
	case fits && sum > upper || !fits && b.by > 0:
		sum = upper
	default:
		sum = lower
	}
	if (sum-old < 0) != (sum < old) {
		c.Out.Error("ERR applied increment would overflow")
		return
	}
	c.putCounter(&item, sum, expiry)
	c.Out.Ints(sum, sum-old)
}

func (b *boundedIncrement) addFloat(c *Context) {
	lower, upper, ok := readBounds(c, b, largestLongDouble.negated(), largestLongDouble, parseLongDouble, "a valid float")
	if !ok {
		return
	}
	item, expiry, ok := b.open(c, lower.compare(upper) > 0)
	if !ok {
		return
	}
	old, ok := parseLongDouble(counterText(&item))
	if !ok {
		c.Out.Error(errNotFloat)
		return
	}
	if old.isInf() {
		c.Out.Error("ERR value cannot be Infinity")
		return
	}
	sum, finite := old.add(b.byFloat)
	switch {
	case finite && sum.compare(lower) >= 0 && sum.compare(upper) <= 0:
	case !b.has(withSaturate):
		c.writeFloatPair(old, longDouble{})
		return
	case sum.compare(upper) >= 0:
		sum = upper
	default:
		sum = lower
	}
	applied, finite := sum.add(old.negated())
	if !finite {
		c.Out.Error("ERR applied increment would be Infinity")
		return
	}
	item.Put(store.String, sum.appendTo(c.Executor.digits[:0]), expiry)
	c.writeFloatPair(sum, applied)
}

func (c *Context) writeFloatPair(value, applied longDouble) {
	c.Out.Array(2)
	c.Out.Decimal(value.appendTo(c.Executor.digits[:0]))
	c.Out.Decimal(applied.appendTo(c.Executor.digits[:0]))
}
