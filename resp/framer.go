package resp

import (
	"bytes"
	"fmt"
)

// ProtocolError is input that cannot be framed. Its text is the error to reply with.
type ProtocolError string

func (e ProtocolError) Error() string { return "ERR Protocol error: " + string(e) }

// ErrHTTP reports an HTTP request, by which a web page could smuggle in commands. It gets no reply.
const ErrHTTP ProtocolError = "an HTTP request reached the Redis port"

const (
	errArgumentCount  ProtocolError = "invalid multibulk length"
	errArgumentLength ProtocolError = "invalid bulk length"
	errArgumentEnd    ProtocolError = "expected CRLF after a bulk string"
)

// Batch holds framed commands. Reusing one avoids allocation.
type Batch struct {
	Commands []Command
	words    [][]byte // the arguments of all commands
	text     []byte   // the arguments of inline commands, unquoted
}

// Reset empties the batch and lets go of the input that it pointed into.
func (b *Batch) Reset() {
	const keptWords, keptText = 8 << 10, 16 << 10
	clear(b.Commands)
	clear(b.words)
	b.Commands, b.words, b.text = b.Commands[:0], b.words[:0], b.text[:0]
	if cap(b.words) > keptWords || cap(b.text) > keptText {
		b.words, b.text = nil, nil
	}
}

// Framer splits a client's bytes into commands. It keeps no pointer into them, so the caller may
// move an unfinished command between calls.
type Framer struct {
	// Authenticated raises the limits on a command to their full size.
	Authenticated bool

	checked int // bytes of the unfinished command that need no second look
	missing int // arguments that it lacks after those bytes
}

// Frame replaces the batch's contents with up to limit whole commands from the start of input, and
// returns how many bytes they took. The next call's input must start with the remaining bytes.
// The commands point into input, which is never changed.
//
// An error comes only with an empty batch, so that earlier commands, AUTH among them, run first.
func (f *Framer) Frame(input []byte, batch *Batch, limit int) (int, error) {
	batch.Reset()
	used := 0
	for used < len(input) && len(batch.Commands) < limit {
		first := len(batch.words)
		var size int
		var err error
		if input[used] == '*' {
			size, err = f.multibulk(input[used:], batch)
		} else {
			size, err = f.inline(input[used:], batch)
		}
		command := batch.words[first:len(batch.words):len(batch.words)]
		if size > 0 && len(command) > 0 && isHTTP(command[0]) {
			err = ErrHTTP
		}
		if err != nil && len(batch.Commands) == 0 {
			return used, err
		}
		if err != nil || size == 0 {
			break
		}
		used += size
		if len(command) > 0 {
			batch.Commands = append(batch.Commands, command)
		}
	}
	return used, nil
}

func isHTTP(name []byte) bool {
	return (len(name) == 4 && name[0]|0x20 == 'p' && bytes.EqualFold(name, []byte("post"))) ||
		(len(name) == 5 && name[4] == ':' && bytes.EqualFold(name, []byte("host:")))
}

// multibulk adds the arguments of an array of strings to the batch. It returns the command's size,
// or 0 if it is unfinished.
func (f *Framer) multibulk(input []byte, batch *Batch) (int, error) {
	if f.checked > 0 {
		// Arguments are collected only once all have come, so a slow command is read just twice.
		if size, err := f.arguments(input, f.checked, f.missing, nil); size == 0 {
			return 0, err
		}
	}
	if len(input) > 1 && input[1] == '-' {
		return negativeCount(input)
	}
	count, next := readLength(input, 1)
	switch {
	case next == unfinished:
		return 0, nil
	case next == malformed:
		return 0, errArgumentCount
	case count > MaxArguments:
		return 0, tooLarge(errArgumentCount, MaxArguments, "arguments")
	case count > maxGuestArguments && !f.Authenticated:
		return 0, ProtocolError("unauthenticated multibulk length")
	}
	return f.arguments(input, next, count, batch)
}

// negativeCount skips an array of negative length, which Redis takes as no command.
func negativeCount(input []byte) (int, error) {
	count, next := readLength(input, 2)
	if next == malformed || (next != unfinished && count == 0) {
		return 0, errArgumentCount
	}
	return next, nil
}

// arguments reads count strings from offset at, and adds them to the batch if there is one.
func (f *Framer) arguments(input []byte, at, count int, batch *Batch) (int, error) {
	f.checked, f.missing = 0, 0
	for ; count > 0 && at < len(input); count-- {
		if input[at] != '$' {
			return 0, ProtocolError(fmt.Sprintf("expected '$', got '%s'", input[at:at+1]))
		}
		length, start := readLength(input, at+1)
		if start == malformed {
			return 0, errArgumentLength
		}
		if start == unfinished {
			break
		}
		end := start + length
		if end+2 > maxGuestArgumentBytes {
			if err := f.checkSize(length, end+2); err != nil {
				return 0, err
			}
		}
		if end+2 > len(input) {
			break
		}
		if input[end] != '\r' || input[end+1] != '\n' {
			return 0, errArgumentEnd
		}
		if batch != nil {
			batch.words = append(batch.words, input[start:end:end])
		}
		at = end + 2
	}
	if count > 0 {
		f.checked, f.missing = at, count
		return 0, nil
	}
	return at, nil
}

func (f *Framer) checkSize(argument, command int) error {
	switch {
	case argument > MaxArgumentBytes:
		return tooLarge(errArgumentLength, MaxArgumentBytes, "bytes")
	case command > MaxCommandBytes:
		return tooLarge("too big request", MaxCommandBytes, "bytes")
	case !f.Authenticated && (argument > maxGuestArgumentBytes || command > maxGuestCommandBytes):
		return ProtocolError("unauthenticated bulk length")
	}
	return nil
}

func tooLarge(what ProtocolError, limit int, unit string) error {
	return ProtocolError(fmt.Sprintf("%s (the limit is %d %s)", string(what), limit, unit))
}

// What readLength returns in place of an offset.
const (
	unfinished = 0
	malformed  = -1
)

// readLength reads a line of digits from offset at, and returns its value and the offset after it.
func readLength(input []byte, at int) (length, next int) {
	for i := at; i < len(input); i++ {
		digit := input[i] - '0'
		switch {
		case digit <= 9 && i-at < maxLengthDigits && (length > 0 || i == at):
			length = length*10 + int(digit)
		case input[i] != '\r' || i == at:
			return 0, malformed
		case i+1 == len(input):
			return 0, unfinished
		case input[i+1] == '\n':
			return length, i + 2
		default:
			return 0, malformed
		}
	}
	return 0, unfinished
}
