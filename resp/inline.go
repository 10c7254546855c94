package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const errQuotes ProtocolError = "unbalanced quotes in request"

// inline adds the words of one typed line to the batch. It returns the line's size, or 0 if it is
// unfinished.
func (f *Framer) inline(input []byte, batch *Batch) (int, error) {
	const longest = MaxInlineBytes + len("\r\n")
	input = input[:min(len(input), longest)]
	from := f.checked
	f.checked = 0
	end := bytes.IndexByte(input[from:], '\n')
	line := input
	if end >= 0 {
		line = input[:from+end]
	}
	if line = bytes.TrimSuffix(line, []byte("\r")); len(line) > MaxInlineBytes {
		return 0, tooLarge("too big inline request", MaxInlineBytes, "bytes")
	}
	if end < 0 {
		f.checked = len(input)
		return 0, nil
	}
	for {
		for len(line) > 0 && isSpace(line[0]) {
			line = line[1:]
		}
		if len(line) == 0 {
			return from + end + 1, nil
		}
		start := len(batch.text)
		var ok bool
		if batch.text, line, ok = appendWord(batch.text, line); !ok {
			return 0, errQuotes
		}
		word := batch.text[start:len(batch.text):len(batch.text)]
		if word == nil {
			word = []byte{}
		}
		batch.words = append(batch.words, word)
	}
}

func isSpace(b byte) bool { return b == ' ' || (b >= '\t' && b <= '\r') }

// appendWord appends the line's first word. A quote may open inside a word, and its close ends it.
func appendWord(text, line []byte) (grown, rest []byte, ok bool) {
	for i, b := range line {
		switch b {
		case ' ', '\t', '\r':
			return text, line[i:], true
		case '"', '\'':
			return appendQuoted(text, line[i+1:], b)
		}
		text = append(text, b)
	}
	return text, nil, true
}

func appendQuoted(text, line []byte, quote byte) (grown, rest []byte, ok bool) {
	for len(line) > 0 {
		b, size := line[0], 1
		if b == quote {
			return text, line[1:], len(line) == 1 || isSpace(line[1])
		}
		if b == '\\' && len(line) > 1 && (quote == '"' || line[1] == quote) {
			b, size = unescape(line)
		}
		text, line = append(text, b), line[size:]
	}
	return text, nil, false
}

// unescape returns the byte that a backslash sequence stands for, and the sequence's size.
func unescape(sequence []byte) (value byte, size int) {
	if len(sequence) >= 4 && sequence[1] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], sequence[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", sequence[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return sequence[1], 2
}
