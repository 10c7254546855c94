// Package resp reads and writes the Redis protocol, RESP2 and RESP3.
package resp

import (
	"strconv"
	"time"

	"github.com/tidwall/redcon"
)

// Command is one request: its name, then its arguments.
type Command = [][]byte

// Hold keeps the reply that starts at Offset, and so all behind it, from the client for Wait.
type Hold struct {
	Offset int
	Length int
	Wait   time.Duration
}

// Writer collects replies. Types that RESP2 lacks fall back as they do in Redis.
type Writer struct {
	Buf   []byte
	Holds []Hold // in order of Offset
	RESP3 bool
}

// Reset empties the writer and keeps its memory and protocol.
func (w *Writer) Reset() { w.Buf, w.Holds = w.Buf[:0], w.Holds[:0] }

// HoldFrom holds the one reply written since the buffer had length offset.
func (w *Writer) HoldFrom(offset int, wait time.Duration) {
	w.Holds = append(w.Holds, Hold{Offset: offset, Length: len(w.Buf) - offset, Wait: wait})
}

// Raw appends replies that are already encoded.
func (w *Writer) Raw(encoded []byte) { w.Buf = append(w.Buf, encoded...) }

// OK writes the status OK.
func (w *Writer) OK() { w.Buf = redcon.AppendOK(w.Buf) }

// Status writes a simple string. Line breaks become spaces.
func (w *Writer) Status(text string) { w.Buf = redcon.AppendString(w.Buf, text) }

// Error writes an error, whose text starts with its code. Line breaks become spaces.
func (w *Writer) Error(text string) { w.Buf = redcon.AppendError(w.Buf, text) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.Buf = appendHeader(w.Buf, ':', n) }

// Ints writes an array of integers.
func (w *Writer) Ints(values ...int64) {
	buf := appendHeader(w.Buf, '*', int64(len(values)))
	for _, n := range values {
		buf = appendHeader(buf, ':', n)
	}
	w.Buf = buf
}

// Double writes a floating-point number, which RESP2 gets as a string.
func (w *Writer) Double(value float64) {
	var scratch [32]byte
	w.scalar(',', AppendDouble(scratch[:0], value))
}

// Decimal writes a floating-point number from its digits, which RESP2 gets as a string.
func (w *Writer) Decimal(digits []byte) { w.scalar(',', digits) }

// BigNumber writes an integer of any size from its digits, which RESP2 gets as a string.
func (w *Writer) BigNumber(digits []byte) { w.scalar('(', digits) }

// Bool writes a boolean, which RESP2 gets as 1 or 0.
func (w *Writer) Bool(set bool) {
	switch {
	case !w.RESP3:
		w.Flag(set)
	case set:
		w.Buf = append(w.Buf, "#t\r\n"...)
	default:
		w.Buf = append(w.Buf, "#f\r\n"...)
	}
}

// Verbatim writes text to be shown as it is. The format, such as "txt", is cut or padded to three
// bytes. RESP2 gets the text alone.
func (w *Writer) Verbatim(format string, text []byte) {
	if !w.RESP3 {
		w.Bulk(text)
		return
	}
	prefix := [4]byte{' ', ' ', ' ', ':'}
	copy(prefix[:3], format)
	w.Buf = append(appendHeader(w.Buf, '=', int64(len(prefix)+len(text))), prefix[:]...)
	w.Buf = append(append(w.Buf, text...), '\r', '\n')
}

// Flag writes the integer 1 or 0.
func (w *Writer) Flag(set bool) {
	if set {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bulk writes a binary string.
func (w *Writer) Bulk(value []byte) { w.Buf = redcon.AppendBulk(w.Buf, value) }

// BulkString writes a binary string.
func (w *Writer) BulkString(value string) { w.Buf = redcon.AppendBulkString(w.Buf, value) }

// Strings writes an array of binary strings.
func (w *Writer) Strings(values ...string) {
	w.Array(len(values))
	for _, value := range values {
		w.BulkString(value)
	}
}

// Array starts an array of n replies.
func (w *Writer) Array(n int) { w.Buf = appendHeader(w.Buf, '*', int64(n)) }

// Null writes a missing string.
func (w *Writer) Null() {
	if w.RESP3 {
		w.Buf = append(w.Buf, "_\r\n"...)
	} else {
		w.Buf = redcon.AppendNull(w.Buf)
	}
}

// NullArray writes a missing array.
func (w *Writer) NullArray() {
	if w.RESP3 {
		w.Null()
	} else {
		w.Array(-1)
	}
}

// Map starts a map of n pairs.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.aggregate('%', n)
	} else {
		w.Array(2 * n)
	}
}

// Set starts a set of n replies.
func (w *Writer) Set(n int) { w.aggregate('~', n) }

// Push starts an out-of-band message of n replies.
func (w *Writer) Push(n int) { w.aggregate('>', n) }

func (w *Writer) aggregate(marker byte, n int) {
	if !w.RESP3 {
		marker = '*'
	}
	w.Buf = appendHeader(w.Buf, marker, int64(n))
}

// scalar writes a one-line RESP3 type, in which line breaks become spaces, or a RESP2 string.
func (w *Writer) scalar(marker byte, text []byte) {
	if !w.RESP3 {
		w.Bulk(text)
		return
	}
	buf := append(w.Buf, marker)
	for _, b := range text {
		if b == '\r' || b == '\n' {
			b = ' '
		}
		buf = append(buf, b)
	}
	w.Buf = append(buf, '\r', '\n')
}

// appendHeader appends a line of one number. Most numbers in a limiter's reply are small or -1.
func appendHeader(buf []byte, marker byte, n int64) []byte {
	switch {
	case uint64(n) < 10:
		return append(buf, marker, '0'+byte(n), '\r', '\n')
	case uint64(n) < 100:
		return append(buf, marker, '0'+byte(n)/10, '0'+byte(n)%10, '\r', '\n')
	case n == -1:
		return append(buf, marker, '-', '1', '\r', '\n')
	}
	return append(strconv.AppendInt(append(buf, marker), n, 10), '\r', '\n')
}
