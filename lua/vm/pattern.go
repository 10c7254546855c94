package vm

import "strings"

// matcher matches a Lua pattern by backtracking. In its methods s indexes the subject and i the
// pattern, and a result is where the match ends in the subject, or noMatch.
type matcher struct {
	m                *Machine
	subject, pattern string
	anchored         bool
	depth            int
	level            int // captures begun
	captures         [maxCaptures]struct{ start, length int32 }
}

const noMatch = -1

// The lengths of captures that have none.
const (
	unfinishedCapture = -1
	positionCapture   = -2
)

func newMatcher(m *Machine, subject, pattern string) matcher {
	pattern, anchored := strings.CutPrefix(beforeZero(pattern), "^")
	return matcher{m: m, subject: subject, pattern: pattern, anchored: anchored}
}

// search finds the first match from an index on.
func (p *matcher) search(from int) (start, end int) {
	for start = from; start <= len(p.subject); start++ {
		p.level = 0
		if end = p.match(start, 0); end != noMatch || p.anchored {
			return start, end
		}
	}
	return 0, noMatch
}

func (p *matcher) match(s, i int) int {
	p.m.Poll()
	if p.depth++; p.depth > maxPatternDepth {
		p.m.failf("pattern too complex")
	}
	end := p.matchItems(s, i)
	p.depth--
	return end
}

func (p *matcher) matchItems(s, i int) int {
	for s != noMatch && i < len(p.pattern) {
		p.m.Poll()
		switch c, next := p.pattern[i], byteAt(p.pattern, i+1); {
		case c == '(' && next == ')':
			return p.beginCapture(s, i+2, positionCapture)
		case c == '(':
			return p.beginCapture(s, i+1, unfinishedCapture)
		case c == ')':
			return p.endCapture(s, i+1)
		case c == '$' && next == 0:
			if s != len(p.subject) {
				return noMatch
			}
			return s
		case c == '%' && next == 'b':
			s, i = p.balanced(s, i+2), i+4
		case c == '%' && next == 'f':
			s, i = p.frontier(s, i+2)
		case c == '%' && isDigit(next):
			s, i = p.backReference(s, int(next)-'1'), i+2
		default:
			after := p.classEnd(i)
			switch byteAt(p.pattern, after) {
			case '*':
				return p.longest(s, s, i, after)
			case '+':
				return p.longest(s, s+1, i, after)
			case '-':
				return p.shortest(s, i, after)
			case '?':
				if p.accepts(s, i, after) {
					if end := p.match(s+1, after+1); end != noMatch {
						return end
					}
				}
				i = after + 1
			default:
				if !p.accepts(s, i, after) {
					return noMatch
				}
				s, i = s+1, after
			}
		}
	}
	return s
}

func (p *matcher) longest(s, least, i, after int) int {
	for p.accepts(s, i, after) {
		p.m.Poll()
		s++
	}
	for ; s >= least; s-- {
		if end := p.match(s, after+1); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (p *matcher) shortest(s, i, after int) int {
	for ; ; s++ {
		if end := p.match(s, after+1); end != noMatch || !p.accepts(s, i, after) {
			return end
		}
	}
}

// classEnd returns the index after the one-byte class that starts at i.
func (p *matcher) classEnd(i int) int {
	switch p.pattern[i] {
	case '%':
		if i+1 == len(p.pattern) {
			p.m.failf("malformed pattern (ends with '%%')")
		}
		return i + 2
	case '[':
		if i++; byteAt(p.pattern, i) == '^' {
			i++
		}
		for first := i; i == first || byteAt(p.pattern, i) != ']'; i++ {
			if i >= len(p.pattern) {
				p.m.failf("malformed pattern (missing ']')")
			}
			if p.pattern[i] == '%' {
				i++
			}
		}
	}
	return i + 1
}

// accepts reports whether the subject has a byte at s of the class from i to after.
func (p *matcher) accepts(s, i, after int) bool {
	if s >= len(p.subject) {
		return false
	}
	switch c := p.subject[s]; p.pattern[i] {
	case '.':
		return true
	case '%':
		return inClass(c, p.pattern[i+1])
	case '[':
		return inSet(c, p.pattern[i+1:after-1])
	default:
		return c == p.pattern[i]
	}
}

func inClass(c, class byte) bool {
	var in bool
	switch toLower(class) {
	case 'a':
		in = isLetter(c)
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = isLower(c)
	case 'p':
		in = c > ' ' && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		in = isSpace(c)
	case 'u':
		in = isUpper(c)
	case 'w':
		in = isLetter(c) || isDigit(c)
	case 'x':
		in = isHexDigit(c)
	case 'z':
		in = c == 0
	default:
		return c == class
	}
	return in != isUpper(class)
}

func inSet(c byte, set string) bool {
	set, negated := strings.CutPrefix(set, "^")
	for i := 0; i < len(set); i++ {
		in := c == set[i]
		if set[i] == '%' && i+1 < len(set) {
			in, i = inClass(c, set[i+1]), i+1
		} else if i+2 < len(set) && set[i+1] == '-' {
			in, i = set[i] <= c && c <= set[i+2], i+2
		}
		if in {
			return !negated
		}
	}
	return negated
}

func (p *matcher) balanced(s, i int) int {
	if i+1 >= len(p.pattern) {
		p.m.failf("unbalanced pattern")
	}
	if s >= len(p.subject) || p.subject[s] != p.pattern[i] {
		return noMatch
	}
	for open := 1; s+1 < len(p.subject); s++ {
		switch p.subject[s+1] {
		case p.pattern[i+1]:
			if open--; open == 0 {
				return s + 2
			}
		case p.pattern[i]:
			open++
		}
	}
	return noMatch
}

func (p *matcher) frontier(s, i int) (end, after int) {
	if byteAt(p.pattern, i) != '[' {
		p.m.failf("missing '[' after '%%f' in pattern")
	}
	after = p.classEnd(i)
	var previous byte
	if s > 0 {
		previous = p.subject[s-1]
	}
	if set := p.pattern[i+1 : after-1]; inSet(previous, set) || !inSet(byteAt(p.subject, s), set) {
		return noMatch, after
	}
	return s, after
}

func (p *matcher) backReference(s, n int) int {
	if n < 0 || n >= p.level || p.captures[n].length == unfinishedCapture {
		p.m.failf("invalid capture index")
	}
	if c := p.captures[n]; c.length >= 0 && strings.HasPrefix(p.subject[s:], p.subject[c.start:c.start+c.length]) {
		return s + int(c.length)
	}
	return noMatch
}

func (p *matcher) beginCapture(s, i int, length int32) int {
	if p.level == maxCaptures {
		p.m.failf("too many captures")
	}
	p.captures[p.level].start, p.captures[p.level].length = int32(s), length
	p.level++
	end := p.match(s, i)
	if end == noMatch {
		p.level--
	}
	return end
}

func (p *matcher) endCapture(s, i int) int {
	n := p.level - 1
	for n >= 0 && p.captures[n].length != unfinishedCapture {
		n--
	}
	if n < 0 {
		p.m.failf("invalid pattern capture")
	}
	p.captures[n].length = int32(s) - p.captures[n].start
	end := p.match(s, i)
	if end == noMatch {
		p.captures[n].length = unfinishedCapture
	}
	return end
}

// capture returns capture n of the match from start to end. With no captures, the first is the whole match.
func (p *matcher) capture(n, start, end int) Value {
	if n >= p.level {
		if n > 0 {
			p.m.failf("invalid capture index")
		}
		return String(p.subject[start:end])
	}
	c := p.captures[n]
	switch c.length {
	case unfinishedCapture:
		p.m.failf("unfinished capture")
	case positionCapture:
		return integer(int(c.start) + 1)
	}
	return String(p.subject[c.start : c.start+c.length])
}

func (p *matcher) pushCaptures(start, end, count int) {
	for n := range count {
		p.m.push(p.capture(n, start, end))
	}
}
