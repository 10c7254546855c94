package command

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unsafe"

	"sluice/resp"
)

const (
	errNotFloat      = "ERR value is not a valid float"
	errOverflow      = "ERR increment or decrement would overflow"
	errFloatOverflow = "ERR increment would produce NaN or Infinity"
)

func addInt64(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum > a) == (b > 0)
}

// readDouble reads what C's strtod reads, but for NaN. A number out of range becomes an infinity or 0.
func readDouble(word []byte) (value float64, inRange, ok bool) {
	if n, whole := resp.ParseInt(word); whole {
		return float64(n), true, true
	}
	text, exponentMarks := unsafe.String(unsafe.SliceData(word), len(word)), "eE"
	if bytes.ContainsAny(word, "xX") {
		if bytes.IndexByte(word, '_') >= 0 {
			return 0, false, false
		}
		if exponentMarks = "pP"; !bytes.ContainsAny(word, exponentMarks) {
			text += "p0" // Go insists on an exponent
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return value, false, errors.Is(err, strconv.ErrRange)
	case value == 0:
		if at := bytes.IndexAny(word, exponentMarks); at >= 0 {
			word = word[:at]
		}
		return value, len(bytes.Trim(word, "+-0.xX")) == 0, true
	}
	return value, true, !math.IsNaN(value) && bytes.IndexByte(word, '_') < 0
}

// writeFloatSum replies with a sum, and returns its text, which is good until the next command.
func (c *Context) writeFloatSum(a, b longDouble) ([]byte, bool) {
	sum, finite := a.add(b)
	if !finite {
		c.Out.Error(errFloatOverflow)
		return nil, false
	}
	text := sum.appendTo(c.Executor.digits[:0])
	c.Out.Bulk(text)
	return text, true
}
