package resp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// frameAll feeds input in pieces of the given size, and describes each command and the final error.
func frameAll(input string, piece, limit int, authenticated bool) []string {
	framer := Framer{Authenticated: authenticated}
	var batch Batch
	var pending []byte
	var seen []string
	for chunk := range slices.Chunk([]byte(input), piece) {
		pending = append(pending, chunk...)
		for {
			used, err := framer.Frame(pending, &batch, limit)
			for _, command := range batch.Commands {
				seen = append(seen, fmt.Sprintf("%.20q", command))
			}
			if err != nil {
				return append(seen, strings.TrimPrefix(err.Error(), "ERR Protocol error: "))
			}
			if used == 0 {
				break
			}
			pending = pending[used:]
		}
	}
	return seen
}

var frames = []struct{ input, want string }{
	{"*2\r\n$3\r\nGET\r\n$0\r\n\r\n*1\r\n$4\r\n\r\n\r\n\r\n", `["GET" ""] ["\r\n\r\n"]`},
	{"*0\r\n*-1\r\n\r\n\n  \r\nPING\n", `["PING"]`},
	{"SET  a\t'b c' \"d\\x41\\n\\\"\\xZ\" ''\r\n", `["SET" "a" "b c" "dA\n\"xZ" ""]`},
	{"a\"b c\" 'it\\'s\\n'\r\n", `["ab c" "it's\\n"]`},
	{"*2\r\n$1\r\na\r\n$16777216\r\n", ``},
	{"a\r\n\"b\r\n", `["a"] unbalanced quotes in request`},
	{"'a'b\r\n", `unbalanced quotes in request`},
	{"*x\r\n", `invalid multibulk length`},
	{"*01\r\n", `invalid multibulk length`},
	{"*-0\r\n", `invalid multibulk length`},
	{"*1\n", `invalid multibulk length`},
	{"*1048577\r\n", `invalid multibulk length (the limit is 1048576 arguments)`},
	{"*1\r\n:1\r\n", `expected '$', got ':'`},
	{"*1\r\n$-2\r\n", `invalid bulk length`},
	{"*1\r\n$\r\n", `invalid bulk length`},
	{"*1\r\n$9223372036854775807\r\n", `invalid bulk length`},
	{"*1\r\n$16777217\r\n", `invalid bulk length (the limit is 16777216 bytes)`},
	{"*1\r\n$1\r\nab\r\n", `expected CRLF after a bulk string`},
	{"GET / HTTP/1.1\r\nhOST: x\r\nDEL a\r\n", `["GET" "/" "HTTP/1.1"] ` + string(ErrHTTP)},
	{"*1\r\n$4\r\nPost\r\n", string(ErrHTTP)},
}

func TestFrame(t *testing.T) {
	for _, frame := range frames {
		for piece := 1; piece <= len(frame.input); piece++ {
			if got := strings.Join(frameAll(frame.input, piece, 100, true), " "); got != frame.want {
				t.Fatalf("%q in pieces of %d: got %s, want %s", frame.input, piece, got, frame.want)
			}
		}
	}
}

func encodeCommand(count, size int) string {
	var out Writer
	out.Strings(slices.Repeat([]string{strings.Repeat("x", size)}, count)...)
	return string(out.Buf)
}

func TestLimitsAreExact(t *testing.T) {
	for _, limit := range []struct {
		fits, exceeds, want string
		authenticated       bool
	}{
		{strings.Repeat("x", MaxInlineBytes) + "\r\n", strings.Repeat("x", MaxInlineBytes+1), "too big inline", true},
		{encodeCommand(3, MaxArgumentBytes), encodeCommand(4, MaxArgumentBytes), "too big request", true},
		{encodeCommand(maxGuestArguments, 1), encodeCommand(maxGuestArguments+1, 1), "unauthenticated multibulk", false},
		{encodeCommand(3, maxGuestArgumentBytes), encodeCommand(1, maxGuestArgumentBytes+1), "unauthenticated bulk", false},
		{encodeCommand(60, 1000), encodeCommand(70, 1000), "unauthenticated bulk", false},
	} {
		if got := frameAll(limit.fits, len(limit.fits), 1, limit.authenticated); len(got) != 1 || got[0][0] != '[' {
			t.Errorf("below the limit for %q: got %.80q", limit.want, got)
		}
		if got := frameAll(limit.exceeds, len(limit.exceeds), 1, limit.authenticated); len(got) != 1 || !strings.HasPrefix(got[0], limit.want) {
			t.Errorf("got %.80q, want %q", got, limit.want)
		}
	}
}

// Spoiling the bytes that have been checked shows that they are not read again until the end.
func TestASlowCommandIsNotReadAgain(t *testing.T) {
	for _, input := range []string{encodeCommand(1000, 1), strings.Repeat("x", 1000) + "\n"} {
		framer, buf := Framer{Authenticated: true}, []byte(input)
		var batch Batch
		for size := 1; size < len(buf); size++ {
			if used, err := framer.Frame(buf[:size], &batch, 1); used != 0 || err != nil {
				t.Fatalf("after %d bytes: used %d, %v", size, used, err)
			}
			if size > 20 {
				buf[size-20] = '\n'
			}
		}
		if used, err := framer.Frame([]byte(input), &batch, 1); used != len(input) || err != nil {
			t.Fatalf("at the end: used %d, %v", used, err)
		}
	}
}

func TestFramingDoesNotAllocate(t *testing.T) {
	input := []byte(strings.Repeat(encodeCommand(5, 10)+"GET 'a'\r\n", 100) + "*1000000\r\n$16000000\r\n")
	var batch Batch
	allocations := testing.AllocsPerRun(10, func() {
		framer := Framer{Authenticated: true}
		if _, err := framer.Frame(input, &batch, 1000); err != nil || len(batch.Commands) != 200 {
			t.Fatalf("got %d commands, %v", len(batch.Commands), err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzFrame(f *testing.F) {
	for i, frame := range frames {
		f.Add(frame.input, uint8(i), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, input string, piece uint8, authenticated bool) {
		whole := frameAll(input, len(input)+1, len(input)+1, authenticated)
		if split := frameAll(input, int(piece)%16+1, int(piece)/16+1, authenticated); !slices.Equal(whole, split) {
			t.Fatalf("whole: %q, split: %q", whole, split)
		}
	})
}

func FuzzEncodedWordsComeBack(f *testing.F) {
	f.Add("a", "\r\n$1\r\n")
	f.Fuzz(func(t *testing.T, key, value string) {
		var out Writer
		out.Strings("SET", key, value)
		var batch Batch
		used, err := (&Framer{Authenticated: true}).Frame(out.Buf, &batch, 1)
		if err != nil || used != len(out.Buf) || string(batch.Commands[0][1]) != key || string(batch.Commands[0][2]) != value {
			t.Fatalf("got %q, %v", batch.Commands, err)
		}
	})
}
