package vm

import (
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const (
	fuzzBytes = 1 << 20
	fuzzTime  = 5 * time.Millisecond
)

func FuzzScript(f *testing.F) {
	corpus, err := os.ReadFile("../../resp/command/testdata/scripts.txt")
	if err != nil {
		f.Fatal(err)
	}
	for line := range strings.Lines(string(corpus)) {
		f.Add(strings.ReplaceAll(line, "¶", "\n"))
	}
	h := newTestHost(fuzzBytes)
	f.Fuzz(func(t *testing.T, source string) { h.run(t, source, fuzzTime) })
}

// FuzzLibraries gives two strings to each function that parses one, and checks the round trips.
func FuzzLibraries(f *testing.F) {
	const source = `
		local a, b = ARGV[1], ARGV[2]
		for _, f in ipairs{string.find, string.match, struct.unpack, cjson.decode, cmsgpack.unpack, tonumber, struct.size} do
			pcall(f, a) pcall(f, a, b) pcall(f, a, b, -2)
		end
		pcall(string.gsub, a, b, a) pcall(string.format, a, 1.5, b, -1) pcall(struct.pack, a, 1, b, 2)
		pcall(function() for _ in a:gmatch(b) do end end)
		assert(cjson.decode(cjson.encode({[a] = b}))[a] == b, 'broken cjson')
		assert(cmsgpack.unpack(cmsgpack.pack({[a] = b}))[a] == b, 'broken cmsgpack')
		assert(loadstring(('return %q'):format(a))() == a, 'broken %q')`
	f.Add("f(a)b 12", "%b()(.-)%f[%d]()[^%a-z]+%1$")
	f.Add(`{"a":[1e3,"\ud83d\ude00",null]}`, "16")
	f.Add("%-5.2f %q %#x", "\x00\r\n")
	f.Add(">!4 b c0 i3 s d", "\x02ab\x00\x00\x00\x01x\x00")
	f.Add("\x82\xa1a\x92\xcb\x00\x00\x00\x00\x00\x00\x00\x00\xd1\x00\x01\x01\xc3", "")
	h := newTestHost(fuzzBytes)
	f.Fuzz(func(t *testing.T, a, b string) {
		if got := h.run(t, source, fuzzTime, a, b); got != "nil" && !strings.Contains(got, "budget") {
			t.Fatal(got)
		}
	})
}

func TestNoArgumentsMakeALibraryPanic(t *testing.T) {
	h := newTestHost(fuzzBytes)
	var names []string
	for name, global := range h.m.globals.All {
		if names = append(names, name.Str()); global.is(KindTable) && global.Table() != h.m.globals {
			for field := range global.Table().All {
				names = append(names, name.Str()+"."+field.Str())
			}
		}
	}
	arguments := rapid.SliceOfN(rapid.SampledFrom([]string{
		"nil", "true", "0", "1", "-1", "2.5", "300", "2^31", "-2^31", "2^63", "-2^63", "2^63-1024", "1/0", "0/0", "''", "'a'", "'i'", "'#'",
		"'%d%s'", "'(.)'", "{}", "{3, 1, 2}", "{a = {}}", "_G", "error", "function(...) return ... end", "cjson.null",
		"coroutine.create(function() end)", "unpack({})",
	}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		args := strings.Join(arguments.Draw(t, "arguments"), ", ")
		for _, name := range names {
			h.run(t, "return "+name+"("+args+")", fuzzTime)
		}
	})
}
