package vm

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// jsonToken is the name that cjson's errors give to a kind of token, or to a fault.
type jsonToken string

const (
	jsonObjectBegin jsonToken = "T_OBJ_BEGIN"
	jsonObjectEnd   jsonToken = "T_OBJ_END"
	jsonArrayBegin  jsonToken = "T_ARR_BEGIN"
	jsonArrayEnd    jsonToken = "T_ARR_END"
	jsonString      jsonToken = "T_STRING"
	jsonNumeral     jsonToken = "T_NUMBER"
	jsonBoolean     jsonToken = "T_BOOLEAN"
	jsonNullWord    jsonToken = "T_NULL"
	jsonColon       jsonToken = "T_COLON"
	jsonComma       jsonToken = "T_COMMA"
	jsonEnd         jsonToken = "T_END"
)

var jsonPunctuation = [256]jsonToken{
	'{': jsonObjectBegin, '}': jsonObjectEnd, '[': jsonArrayBegin, ']': jsonArrayEnd,
	':': jsonColon, ',': jsonComma, 0: jsonEnd,
}

type jsonDecoder struct {
	m *Machine
	*jsonOptions
	text string
	at   int

	token   jsonToken // the last one read
	start   int
	literal Value
}

func decodeJSON(m *Machine, options *jsonOptions, text string) Value {
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0) {
		m.failf("JSON parser does not support UTF-16 or UTF-32")
	}
	d := jsonDecoder{m: m, jsonOptions: options, text: text}
	d.next()
	v := d.value(0)
	d.next()
	d.expect(jsonEnd, "the end")
	return v
}

func (d *jsonDecoder) fail(expected string) {
	d.m.failf("Expected %s but found %s at character %d", expected, string(d.token), d.start+1)
}

func (d *jsonDecoder) expect(token jsonToken, description string) {
	if d.token != token {
		d.fail(description)
	}
}

func (d *jsonDecoder) value(depth int) Value {
	switch d.token {
	case jsonString, jsonNumeral, jsonBoolean, jsonNullWord:
		return d.literal
	case jsonObjectBegin, jsonArrayBegin:
	default:
		d.fail("value")
	}
	if depth++; depth > min(d.decodeDepth, maxJSONDepth) {
		d.m.failf("Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	t := d.m.NewTable(0, 0)
	if d.token == jsonObjectBegin {
		d.object(t, depth)
	} else {
		d.array(t, depth)
	}
	return t.Value()
}

func (d *jsonDecoder) object(t *Table, depth int) {
	if d.next() == jsonObjectEnd {
		return
	}
	for ; ; d.next() {
		d.expect(jsonString, "object key string")
		key := d.literal
		d.next()
		d.expect(jsonColon, "colon")
		d.next()
		if d.m.RawSet(t, key, d.value(depth)); d.next() == jsonObjectEnd {
			return
		}
		d.expect(jsonComma, "comma or object end")
	}
}

func (d *jsonDecoder) array(t *Table, depth int) {
	if d.markArrays == 1 {
		t.meta = d.m.NewTable(0, 1)
		d.m.SetField(t.meta, jsonArrayMark, True)
	}
	if d.next() == jsonArrayEnd {
		return
	}
	for i := 1; ; i++ {
		if d.m.setAt(t, i, d.value(depth)); d.next() == jsonArrayEnd {
			return
		}
		d.expect(jsonComma, "comma or array end")
		d.next()
	}
}

func (d *jsonDecoder) next() jsonToken {
	d.m.Poll()
	d.at = span(d.text, d.at, func(c byte) bool { return c == ' ' || c == '\t' || isNewline(c) })
	d.start = d.at
	d.token = d.scan(byteAt(d.text, d.at))
	return d.token
}

func (d *jsonDecoder) scan(c byte) jsonToken {
	switch rest := d.text[min(d.at, len(d.text)):]; {
	case jsonPunctuation[c] != "":
		d.at++
		return jsonPunctuation[c]
	case c == '"':
		return d.scanString()
	case strings.HasPrefix(rest, "true"):
		d.at, d.literal = d.at+len("true"), True
		return jsonBoolean
	case strings.HasPrefix(rest, "false"):
		d.at, d.literal = d.at+len("false"), False
		return jsonBoolean
	case strings.HasPrefix(rest, "null"):
		d.at, d.literal = d.at+len("null"), jsonNull
		return jsonNullWord
	case c == '-' || isDigit(c) || d.decodeInvalid == 1 && (c == '+' || hasPrefixFold(rest, "inf") || hasPrefixFold(rest, "nan")):
		n, length := scanNumber(rest)
		if length == 0 || d.decodeInvalid == 0 && !isJSONNumber(rest) {
			return "invalid number"
		}
		d.at, d.literal = d.at+length, Number(n)
		return jsonNumeral
	}
	return "invalid token"
}

// isJSONNumber rules out the forms that only C reads: words, hexadecimals and leading zeros.
func isJSONNumber(s string) bool {
	s = strings.TrimPrefix(s, "-")
	first, second := byteAt(s, 0), byteAt(s, 1)
	return !isLetter(first) && (first != '0' || !isDigit(second) && toLower(second) != 'x')
}

func (d *jsonDecoder) scanString() jsonToken {
	b := builder{m: d.m}
	for d.at++; ; {
		from := d.at
		d.at = span(d.text, from, func(c byte) bool { return c != '"' && c != '\\' && c != 0 })
		plain := d.text[from:d.at]
		switch c := byteAt(d.text, d.at); {
		case c == 0:
			d.start = d.at
			return "unexpected end of string"
		case c == '"' && b.buf == nil:
			d.at, d.literal = d.at+1, String(plain)
			return jsonString
		case c == '"':
			b.add(plain)
			d.at, d.literal = d.at+1, b.value()
			return jsonString
		}
		b.add(plain)
		if fault := d.scanEscape(&b); fault != "" {
			d.start = d.at
			return fault
		}
	}
}

func (d *jsonDecoder) scanEscape(b *builder) (fault jsonToken) {
	letter := byteAt(d.text, d.at+1)
	if i := strings.IndexByte(jsonLetters, letter); i >= 0 {
		b.addByte(jsonEscaped[i])
		d.at += 2
		return ""
	}
	if letter != 'u' {
		return "invalid escape code"
	}
	r, length := d.codeUnit(d.at), unicodeEscapeBytes
	if utf16.IsSurrogate(r) {
		if r, length = utf16.DecodeRune(r, d.codeUnit(d.at+length)), 2*length; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return "invalid unicode escape code"
	}
	b.reserve(utf8.UTFMax)
	b.buf, d.at = utf8.AppendRune(b.buf, r), d.at+length
	return ""
}

const unicodeEscapeBytes = len(`\u0000`)

// codeUnit reads the \u escape at an index, or returns -1.
func (d *jsonDecoder) codeUnit(at int) rune {
	if at+unicodeEscapeBytes > len(d.text) || d.text[at:at+2] != `\u` {
		return -1
	}
	unit, err := strconv.ParseUint(d.text[at+2:at+unicodeEscapeBytes], 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}
