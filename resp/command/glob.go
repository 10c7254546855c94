package command

// matchGlob reports whether text matches a pattern of *, ?, [a-z], [^a] and \ escapes. Only the
// last star is ever retried, so the time is at most the product of the two lengths.
func matchGlob(pattern, text []byte) bool {
	var afterStar, unstarred []byte
	starred := false
	for len(text) > 0 {
		if len(pattern) > 0 && pattern[0] == '*' {
			if pattern = pattern[1:]; len(pattern) == 0 {
				return true
			}
			starred, afterStar, unstarred = true, pattern, text
			continue
		}
		if rest, matched := matchGlobByte(pattern, text[0]); matched {
			pattern, text = rest, text[1:]
			continue
		}
		if !starred {
			return false
		}
		unstarred = unstarred[1:]
		pattern, text = afterStar, unstarred
	}
	for len(pattern) > 0 && pattern[0] == '*' {
		pattern = pattern[1:]
	}
	return len(pattern) == 0
}

// matchGlobByte matches one byte against the pattern's first element, and returns the other elements.
func matchGlobByte(pattern []byte, b byte) (rest []byte, matched bool) {
	switch {
	case len(pattern) == 0:
		return nil, false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchGlobClass(pattern[1:], b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == b
	}
	return pattern[1:], pattern[0] == b
}

// matchGlobClass reads a class from behind its bracket. As in Redis, the pattern's end closes it too.
func matchGlobClass(class []byte, b byte) (rest []byte, matched bool) {
	negated := len(class) > 0 && class[0] == '^'
	if negated {
		class = class[1:]
	}
	for len(class) > 0 {
		low, high, width := class[0], class[0], 1
		switch {
		case low == ']':
			return class[1:], matched != negated
		case low == '\\' && len(class) > 1:
			low, high, width = class[1], class[1], 2
		case len(class) > 2 && class[1] == '-':
			low, high, width = min(low, class[2]), max(low, class[2]), 3
		}
		matched, class = matched || low <= b && b <= high, class[width:]
	}
	return nil, matched != negated
}
