// Package lua holds the limiters as one script for a real Redis, and the form of its requests and replies.
//
// Each limiter is the twin of one in package algo, and gives the same verdicts over the same range.
// docs/proxy.md describes the script for those who call it directly.
package lua

import (
	"embed"
	"strings"
)

//go:embed *.lua
var files embed.FS

// A part uses the locals of those before it.
var parts = []string{
	"limits", "exact", "state", "amount", "gcra", "bucket", "window", "sliding", "sections", "acquire", "several", "quick", "request", "main",
}

// Script returns the text of the limiters' script.
func Script() string {
	var script strings.Builder
	for _, part := range parts {
		text, _ := files.ReadFile(part + ".lua") // embedded
		script.WriteString("-- sluice: " + part + ".lua\n")
		script.Write(text)
		script.WriteByte('\n')
	}
	return script.String()
}
