package resp

import (
	"math"
	"reflect"
	"strconv"
	"testing"
)

var replies = []struct {
	write        func(*Writer)
	resp2, resp3 string
	element      Element // the first, in RESP3
}{
	{func(w *Writer) { w.Status("a\r\nb") }, "+a  b\r\n", "+a  b\r\n", Element{Kind: KindStatus, Text: []byte("a  b")}},
	{func(w *Writer) { w.Error("ERR\n") }, "-ERR \r\n", "-ERR \r\n", Element{Kind: KindError, Text: []byte("ERR ")}},
	{func(w *Writer) { w.Int(-12) }, ":-12\r\n", ":-12\r\n", Element{Kind: KindInt, Int: -12}},
	{func(w *Writer) { w.BulkString("\r\n") }, "$2\r\n\r\n\r\n", "$2\r\n\r\n\r\n", Element{Kind: KindBulk, Text: []byte("\r\n")}},
	{func(w *Writer) { w.Null() }, "$-1\r\n", "_\r\n", Element{Kind: KindNull}},
	{func(w *Writer) { w.NullArray() }, "*-1\r\n", "_\r\n", Element{Kind: KindNull}},
	{func(w *Writer) { w.Bool(true) }, ":1\r\n", "#t\r\n", Element{Kind: KindBool, Int: 1}},
	{func(w *Writer) { w.Bool(false) }, ":0\r\n", "#f\r\n", Element{Kind: KindBool}},
	{func(w *Writer) { w.Double(1.5) }, "$3\r\n1.5\r\n", ",1.5\r\n", Element{Kind: KindDouble, Text: []byte("1.5")}},
	{func(w *Writer) { w.BigNumber([]byte("1\n")) }, "$2\r\n1\n\r\n", "(1 \r\n", Element{Kind: KindBigNumber, Text: []byte("1 ")}},
	{func(w *Writer) { w.Verbatim("md", []byte("a")) }, "$1\r\na\r\n", "=5\r\nmd :a\r\n", Element{Kind: KindVerbatim, Text: []byte("md :a")}},
	{func(w *Writer) { w.Ints(-1, 99, 100) }, "*3\r\n:-1\r\n:99\r\n:100\r\n", "*3\r\n:-1\r\n:99\r\n:100\r\n", Element{Kind: KindArray, Int: 3}},
	{func(w *Writer) { w.Map(1); w.OK(); w.Set(0) }, "*2\r\n+OK\r\n*0\r\n", "%1\r\n+OK\r\n~0\r\n", Element{Kind: KindMap, Int: 1}},
	{func(w *Writer) { w.Push(1); w.Ints(9) }, "*1\r\n*1\r\n:9\r\n", ">1\r\n*1\r\n:9\r\n", Element{Kind: KindPush, Int: 1}},
}

func TestRepliesAreWrittenAndReadBack(t *testing.T) {
	for _, reply := range replies {
		for want, out := range map[*string]*Writer{&reply.resp2: {}, &reply.resp3: {RESP3: true}} {
			if reply.write(out); string(out.Buf) != *want {
				t.Errorf("wrote %q, want %q", out.Buf, *want)
			}
			if whole, rest, ok := CutReply([]byte(*want + "+next\r\n")); !ok || string(whole) != *want || string(rest) != "+next\r\n" {
				t.Errorf("%q was cut into %q and %q", *want, whole, rest)
			}
			for size := range len(*want) {
				if _, _, ok := CutReply([]byte((*want)[:size])); ok {
					t.Errorf("%q passed for a whole reply", (*want)[:size])
				}
			}
		}
		if got, _, _ := ReadElement([]byte(reply.resp3)); !reflect.DeepEqual(got, reply.element) {
			t.Errorf("%q was read as %+v", reply.resp3, got)
		}
	}
}

func FuzzCutReply(f *testing.F) {
	for _, reply := range replies {
		f.Add([]byte(reply.resp3))
	}
	f.Add([]byte("%9223372036854775807\r\n"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if reply, _, ok := CutReply(encoded); ok {
			if _, rest, ok := CutReply(reply); !ok || len(rest) > 0 {
				t.Fatalf("%q is not one reply", reply)
			}
		}
	})
}

func FuzzParseInt(f *testing.F) {
	for _, text := range []string{
		"", "-", "0", "-0", "+1", "01", "-01", " 1", "1 ", "1.0", "-7", "9223372036854775807", "9223372036854775808",
		"-9223372036854775808", "-9223372036854775809", "18446744073709551617",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != canonical || (ok && got != want) {
			t.Fatalf("%q: got %d, %v", text, got, ok)
		}
	})
}

// Each text is what Redis 8.8 replies for a score of that value.
func TestDoublesAreLaidOutAsInRedis(t *testing.T) {
	for _, want := range []string{
		"0", "inf", "-inf", "-3", "0.1", "4000000000000000000", "5e+18", "123456789012345670000000",
		"1.2345678901234568e+24", "0.000001", "1e-7", "1.5e-6", "0.000015", "1.2345678e-5", "0.00123456789",
		"1234.56789012345", "1.23456789012345e+4", "-1.5e+300", "1.5e-300", "3.0000000000000004",
	} {
		value, _ := strconv.ParseFloat(want, 64)
		if got := AppendDouble(nil, value); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzDoublesReadBack(f *testing.F) {
	f.Add(math.MaxFloat64)
	f.Add(math.SmallestNonzeroFloat64)
	f.Fuzz(func(t *testing.T, value float64) {
		text := AppendDouble(nil, value)
		if got, err := strconv.ParseFloat(string(text), 64); err != nil || (got != value && !math.IsNaN(value)) {
			t.Fatalf("%v was written as %s", value, text)
		}
	})
}
