package resp

import "bytes"

// Kind is the type of a reply. Its value is the byte that marks it on the wire.
type Kind byte

// The kinds of reply. RESP2's missing string and missing array are read as KindNull, and RESP3's
// bulk error as KindError.
const (
	KindStatus    Kind = '+'
	KindError     Kind = '-'
	KindInt       Kind = ':'
	KindBulk      Kind = '$'
	KindArray     Kind = '*'
	KindNull      Kind = '_'
	KindBool      Kind = '#'
	KindDouble    Kind = ','
	KindBigNumber Kind = '('
	KindVerbatim  Kind = '='
	KindMap       Kind = '%'
	KindSet       Kind = '~'
	KindPush      Kind = '>'
)

// Element is a scalar reply, or the header of an aggregate whose members follow it.
type Element struct {
	Kind Kind
	// Text is the content of a string, status, error, double or big number. A verbatim string
	// starts with its format, as in "txt:". It points into the encoded reply.
	Text []byte
	// Int is an integer's value, a boolean's 1 or 0, or an aggregate's length: pairs, for a map.
	Int int64
}

// Members is how many replies follow as part of this one.
func (e Element) Members() int {
	switch e.Kind {
	case KindArray, KindSet, KindPush:
		return int(e.Int)
	case KindMap:
		return 2 * int(e.Int)
	default:
		return 0
	}
}

// ReadElement reads the first element of encoded. It reports false if that is malformed or cut
// short. An aggregate never has more members than rest has bytes.
func ReadElement(encoded []byte) (element Element, rest []byte, ok bool) {
	end := bytes.IndexByte(encoded, '\n')
	if end < 2 || encoded[end-1] != '\r' {
		return Element{}, nil, false
	}
	kind, line, rest := Kind(encoded[0]), encoded[1:end-1:end-1], encoded[end+1:]
	switch kind {
	case KindStatus, KindError, KindDouble, KindBigNumber:
		return Element{Kind: kind, Text: line}, rest, true
	case KindNull:
		return Element{Kind: kind}, rest, len(line) == 0
	case KindBool:
		if string(line) == "t" {
			return Element{Kind: kind, Int: 1}, rest, true
		}
		return Element{Kind: kind}, rest, string(line) == "f"
	default:
		n, ok := ParseInt(line)
		if !ok {
			return Element{}, nil, false
		}
		return readNumbered(kind, n, rest)
	}
}

// readNumbered finishes an element whose first line is the number n.
func readNumbered(kind Kind, n int64, rest []byte) (Element, []byte, bool) {
	const bulkError Kind = '!'
	switch {
	case kind == KindInt:
		return Element{Kind: kind, Int: n}, rest, true
	case n == -1 && (kind == KindBulk || kind == KindArray):
		return Element{Kind: KindNull}, rest, true
	case n < 0 || n > int64(len(rest)):
		return Element{}, nil, false
	case kind == KindArray || kind == KindSet || kind == KindPush || kind == KindMap:
		element := Element{Kind: kind, Int: n}
		return element, rest, element.Members() <= len(rest)
	case kind == bulkError:
		kind = KindError
	case kind != KindBulk && (kind != KindVerbatim || n < 4):
		return Element{}, nil, false
	}
	if !bytes.HasPrefix(rest[n:], []byte("\r\n")) {
		return Element{}, nil, false
	}
	return Element{Kind: kind, Text: rest[:n:n]}, rest[n+2:], true
}

// CutReply splits encoded after its first whole reply, members included.
func CutReply(encoded []byte) (reply, rest []byte, ok bool) {
	rest = encoded
	for pending := 1; pending > 0; pending-- {
		var element Element
		if element, rest, ok = ReadElement(rest); !ok {
			return nil, nil, false
		}
		pending += element.Members()
	}
	return encoded[:len(encoded)-len(rest)], rest, true
}
