package vm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"
)

// syntaxError is the panic that ends a compilation.
type syntaxError struct {
	line    int
	message string
}

// normalizer rewrites source, line for line, so that gopher-lua's lexer reads it as Lua 5.1 would.
// That lexer reserves goto, misreads some comments, blanks and numbers, and lets bad ones through.
// The normalizer also bounds nesting, since the parser does not.
type normalizer struct {
	source    string
	at, line  int
	out       strings.Builder
	gotoAlias string
	open      []int // for each open bracket or block, what pending was before it
	pending   int   // at least the operators that the parser holds, which its memory grows with
	previous  byte  // the first byte of the last token
}

// parseSource returns the syntax tree, and the name that stands in it for goto.
func parseSource(source string) (block []ast.Stmt, gotoAlias string) {
	if len(source) > MaxSourceBytes {
		panic(syntaxError{1, fmt.Sprintf("source is longer than %d bytes", MaxSourceBytes)})
	}
	// No source holds its own hash, so the alias clashes with nothing.
	n := normalizer{source: source, line: 1, gotoAlias: fmt.Sprintf("goto%x", sha256.Sum256([]byte(source)))[:24]}
	for n.at < len(source) {
		n.token()
	}
	block, err := parse.Parse(strings.NewReader(n.out.String()), "")
	if err == nil {
		return block, n.gotoAlias
	}
	line, near := n.line, "<eof>"
	if cause, ok := errors.AsType[*parse.Error](err); ok && cause.Pos.Line != parse.EOF {
		line, near = cause.Pos.Line, strings.ReplaceAll(cause.Token, n.gotoAlias, "goto")
		if near == "" {
			near = "."
		}
	}
	panic(syntaxError{line, fmt.Sprintf("unexpected symbol near '%s'", near)})
}

func (n *normalizer) fail(message, near string) {
	panic(syntaxError{n.line, fmt.Sprintf("%s near '%s'", message, beforeZero(near))})
}

func (n *normalizer) peek(ahead int) byte { return byteAt(n.source, n.at+ahead) }

func (n *normalizer) token() {
	start, c := n.at, n.peek(0)
	switch {
	case isNewline(c):
		n.newline()
		n.out.WriteByte('\n')
		return
	case isSpace(c):
		n.at++
		n.out.WriteByte(' ')
		return
	case c == '-' && n.peek(1) == '-':
		n.comment()
		return
	case isDigit(c) || c == '.' && isDigit(n.peek(1)):
		n.number()
	case isNameByte(c):
		n.at = span(n.source, start, isNameByte)
		n.word(n.source[start:n.at])
	default:
		n.symbolOrString(c)
		n.out.WriteString(n.source[start:n.at])
	}
	n.previous = c
}

func (n *normalizer) word(word string) {
	switch word {
	case "goto":
		word = n.gotoAlias
	case "do", "function", "if", "repeat":
		n.openLevel()
	case "end", "until":
		n.closeLevel()
	case "then", "or":
		n.endOperand()
	case "not":
		n.operator()
	}
	n.out.WriteString(word)
}

func (n *normalizer) openLevel() {
	if n.open = append(n.open, n.pending); len(n.open) > maxNesting {
		panic(syntaxError{n.line, tooDeepMessage})
	}
}

func (n *normalizer) closeLevel() {
	n.endOperand()
	n.open = n.open[:max(len(n.open)-1, 0)]
}

func (n *normalizer) endOperand() {
	if n.pending = 0; len(n.open) > 0 {
		n.pending = n.open[len(n.open)-1]
	}
}

// operator counts one that is unary or binds to the right.
func (n *normalizer) operator() {
	if n.pending++; n.pending > maxTreeDepth {
		panic(syntaxError{n.line, tooDeepMessage})
	}
}

func (n *normalizer) symbolOrString(c byte) {
	switch c {
	case '"', '\'':
		n.quoted(c)
		return
	case '.':
		start := n.at
		for n.peek(0) == '.' && n.at-start < len("...") {
			n.at++
		}
		if n.at-start == len("..") {
			n.operator()
		}
		return
	case '-', '#', '^':
		n.operator()
	case '=':
		n.endOperand()
	case '[', '(', '{':
		if n.longBracket("string") {
			return
		}
		n.openLevel()
	case ']', ')', '}':
		n.closeLevel()
	case ';', ',':
		if n.previous == ';' || n.previous == ',' || n.previous == 0 {
			n.fail("unexpected symbol", string(c))
		}
		n.endOperand()
	case ':':
		if n.peek(1) == ':' {
			n.fail("unexpected symbol", ":")
		}
	}
	n.at++
}

func (n *normalizer) newline() {
	if isNewline(n.peek(1)) && n.peek(1) != n.peek(0) {
		n.at++
	}
	n.at++
	n.line++
}

func (n *normalizer) comment() {
	n.at += len("--")
	line := n.line
	if !n.longBracket("comment") {
		n.at = span(n.source, n.at, func(c byte) bool { return !isNewline(c) })
	}
	n.out.WriteString(" " + strings.Repeat("\n", n.line-line))
}

// longBracket skips [[...]] of any level, and reports whether there was one.
func (n *normalizer) longBracket(what string) bool {
	if n.peek(0) != '[' {
		return false
	}
	second := span(n.source, n.at+1, func(c byte) bool { return c == '=' })
	if byteAt(n.source, second) != '[' {
		return false
	}
	closing := "]" + n.source[n.at+1:second] + "]"
	for n.at = second + 1; !strings.HasPrefix(n.source[n.at:], closing); {
		switch {
		case n.at == len(n.source):
			n.fail("unfinished long "+what, "<eof>")
		case isNewline(n.peek(0)):
			n.newline()
		default:
			n.at++
		}
	}
	n.at += len(closing)
	return true
}

func (n *normalizer) quoted(quote byte) {
	start := n.at
	for n.at++; n.peek(0) != quote; {
		switch c := n.peek(0); {
		case n.at >= len(n.source):
			n.fail("unfinished string", "<eof>")
		case isNewline(c):
			n.fail("unfinished string", n.source[start:n.at])
		case c != '\\':
			n.at++
		case isNewline(n.peek(1)):
			n.at++
			n.newline()
		case isDigit(n.peek(1)) && isDigit(n.peek(2)) && isDigit(n.peek(3)) && n.source[n.at+1:n.at+4] > "255":
			n.fail("escape sequence too large", n.source[start:n.at])
		default:
			n.at += 2
		}
	}
	n.at++
}

func (n *normalizer) number() {
	start := n.at
	n.at = span(n.source, start, func(c byte) bool { return isDigit(c) || c == '.' })
	if toLower(n.peek(0)) == 'e' && (n.peek(1) == '-' || n.peek(1) == '+') {
		n.at += 2
	}
	n.at = span(n.source, n.at, isNameByte)
	value, ok := parseNumber(n.source[start:n.at])
	if !ok {
		n.fail("malformed number", n.source[start:n.at])
	}
	text := "1e999"
	if isFinite(value) {
		text = strconv.FormatFloat(value, 'g', -1, 64)
	}
	n.out.WriteString(" " + text + " ")
}

const tooDeepMessage = "chunk has too many syntax levels"

// newChunk shortens a chunk's name by Lua's rules: @ or = starts a name, and anything else is source text.
func newChunk(source string, width int) *chunk {
	if strings.HasPrefix(source, "@") || strings.HasPrefix(source, "=") {
		return &chunk{source, source[1:min(len(source), width)]}
	}
	end := min(span(source, 0, func(c byte) bool { return !isNewline(c) }), width-len(` [string "..."] `)-1)
	if end < len(source) {
		return &chunk{source, `[string "` + source[:end] + `..."]`}
	}
	return &chunk{source, `[string "` + source + `"]`}
}

// The widths that Lua gives to a chunk's name in the two kinds of error.
const (
	runtimeNameWidth = 60
	syntaxNameWidth  = 80
)
