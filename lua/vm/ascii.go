package vm

import "strings"

func isDigit(c byte) bool    { return c-'0' < 10 }
func isLower(c byte) bool    { return c-'a' < 26 }
func isUpper(c byte) bool    { return c-'A' < 26 }
func isLetter(c byte) bool   { return isLower(c | 0x20) }
func isHexDigit(c byte) bool { return isDigit(c) || (c|0x20)-'a' < 6 }
func isSpace(c byte) bool    { return c == ' ' || c-'\t' < 5 }
func isNewline(c byte) bool  { return c == '\n' || c == '\r' }
func isNameByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '_' }

func toLower(c byte) byte {
	if isUpper(c) {
		return c | 0x20
	}
	return c
}

func toUpper(c byte) byte {
	if isLower(c) {
		return c &^ 0x20
	}
	return c
}

// byteAt reads s as C would, with a zero at its end.
func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// span returns the first index from i on whose byte is not in the class.
func span(s string, i int, class func(byte) bool) int {
	for i < len(s) && class(s[i]) {
		i++
	}
	return i
}

func trimSpace(s string) string { return strings.Trim(s, whitespace) }

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// beforeZero cuts s where C would take it to end.
func beforeZero(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	return s
}
