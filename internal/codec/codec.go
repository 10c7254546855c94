// Package codec has the few primitives under sluice's binary formats.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed means that the input ended early or held an impossible value.
var ErrMalformed = errors.New("malformed record")

// AppendBytes appends a byte string behind its length.
func AppendBytes(dst, value []byte) []byte {
	return append(AppendCount(dst, len(value)), value...)
}

// AppendCount appends a length or an index.
func AppendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendUint appends a number that is usually small.
func AppendUint(dst []byte, n uint64) []byte { return binary.AppendUvarint(dst, n) }

// AppendInt64 appends a number in eight bytes.
func AppendInt64(dst []byte, n int64) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(n)) }

// AppendBool appends one byte.
func AppendBool(dst []byte, set bool) []byte {
	if set {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Reader takes values off the front of a buffer. After a failure every read gives zero, so callers
// check Err once for each record.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads data without copying it.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// More reports whether unread input remains.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err returns ErrMalformed if any read failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Rest takes all that remains.
func (r *Reader) Rest() []byte { return r.take(uint64(len(r.rest))) }

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint reads what AppendUint wrote.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Count reads what AppendCount wrote, and fails if it is above most.
func (r *Reader) Count(most int) int {
	n := r.Uint()
	if most < 0 || n > uint64(most) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Items reads the length of a list whose items take at least a byte each.
func (r *Reader) Items() int { return r.Count(len(r.rest)) }

// Int64 reads what AppendInt64 wrote.
func (r *Reader) Int64() int64 {
	if b := r.take(8); len(b) == 8 {
		return int64(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Bytes reads what AppendBytes wrote. The result shares the input's memory.
func (r *Reader) Bytes() []byte { return r.take(r.Uint()) }
