package server

import (
	"slices"
	"sync"
)

type inputBuffer = [inputBufferBytes]byte

var inputBuffers = sync.Pool{New: func() any { return new(inputBuffer) }}

// input holds bytes that were read and not yet run. When there are none it holds no memory.
type input struct {
	buf     []byte
	start   int // of the unread bytes in buf
	account account
	charged int // the capacity that the account knows of, or -1 if its rank is out of date
}

func (in *input) unread() []byte { return in.buf[in.start:] }

func (in *input) consume(n int) {
	in.start += n
	if n > 0 && in.charged > 0 {
		in.charged = -1
	}
}

// room returns space to read into, which filled then claims. The buffer grows only by doubling what
// has really come.
func (in *input) room() []byte {
	if cap(in.buf)-len(in.buf) < inputBufferBytes/8 {
		size := len(in.unread())
		in.move(min(2*size, max(in.account.conn.server.limits.unparsed, size)+inputBufferBytes))
	}
	return in.buf[len(in.buf):cap(in.buf)]
}

func (in *input) filled(n int) {
	in.buf = in.buf[:len(in.buf)+n]
	conn := in.account.conn
	conn.lastActive.Store(int64(conn.server.now()))
}

func (in *input) add(b byte) {
	in.room()[0] = b
	in.filled(1)
}

// move puts the unread bytes at the start of a buffer of at least the given size.
func (in *input) move(size int) {
	var buf []byte
	if size <= inputBufferBytes {
		buf = inputBuffers.Get().(*inputBuffer)[:0]
	} else {
		buf = make([]byte, 0, size)
	}
	buf = append(buf, in.unread()...)
	in.free()
	in.buf = buf
}

func (in *input) free() {
	if cap(in.buf) == inputBufferBytes {
		inputBuffers.Put((*inputBuffer)(in.buf[:inputBufferBytes]))
	}
	in.buf, in.start = nil, 0
}

// settle gives back memory that is no longer needed, and accounts for the rest. The client that has
// gone longest without finishing a command is the first to be evicted.
func (in *input) settle() {
	switch size := len(in.unread()); {
	case size == 0:
		in.free()
	case size <= scrapBytes:
		scrap := slices.Clone(in.unread())
		in.free()
		in.buf = scrap
	case cap(in.buf) > inputBufferBytes && size < cap(in.buf)/4:
		in.move(2 * size)
	}
	if in.charged != cap(in.buf) {
		rank := in.account.rank
		if in.charged <= 0 {
			rank = in.account.conn.lastActive.Load()
		}
		in.charged = cap(in.buf)
		in.account.set(in.charged, rank)
	}
}

func (in *input) discard() {
	in.free()
	in.settle()
}
