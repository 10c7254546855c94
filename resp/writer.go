// Package resp reads and writes the Redis protocol, RESP2 and RESP3.
package resp

import (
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
func (w *Writer) Int(n int64) { w.Buf = redcon.AppendInt(w.Buf, n) }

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

// Array starts an array of n replies.
func (w *Writer) Array(n int) { w.Buf = redcon.AppendArray(w.Buf, n) }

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
	start := len(w.Buf)
	w.Array(n)
	if w.RESP3 {
		w.Buf[start] = marker
	}
}
