package command

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

// matchGlobByTrial tries every way for each star to match.
func matchGlobByTrial(pattern, text []byte) bool {
	if len(pattern) > 0 && pattern[0] == '*' {
		return matchGlobByTrial(pattern[1:], text) || len(text) > 0 && matchGlobByTrial(pattern, text[1:])
	}
	if len(text) == 0 {
		return len(pattern) == 0
	}
	rest, matched := matchGlobByte(pattern, text[0])
	return matched && matchGlobByTrial(rest, text[1:])
}

func TestGlobRetriesEnough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.SliceOfN(rapid.SampledFrom([]byte(`aab**?[]^-\`)), 0, 8).Draw(t, "pattern")
		for _, text := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]byte(`aaab*]`)), 0, 8), 20, 20).Draw(t, "texts") {
			if got := matchGlob(pattern, text); got != matchGlobByTrial(pattern, text) {
				t.Fatalf("%q on %q: %v", pattern, text, got)
			}
		}
	})
}

func TestGlobOfManyStarsEnds(t *testing.T) {
	stars, text := bytes.Repeat([]byte("*a"), 500), bytes.Repeat([]byte("a"), 10_000)
	if !matchGlob(stars, text) || matchGlob(append(stars, 'b'), text) {
		t.Error("wrong verdict")
	}
}

func FuzzGlob(f *testing.F) {
	f.Add([]byte(`*[^a-c\]]?*x`), []byte("abd-x"))
	f.Fuzz(func(t *testing.T, pattern, text []byte) {
		pattern, text = pattern[:min(len(pattern), 12)], text[:min(len(text), 12)]
		if got := matchGlob(pattern, text); got != matchGlobByTrial(pattern, text) {
			t.Fatalf("%q on %q: %v", pattern, text, got)
		}
	})
}
