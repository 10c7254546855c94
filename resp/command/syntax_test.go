package command

import (
	"slices"
	"strings"
	"testing"
)

// hint shows arguments in the way of redis-cli.
func hint(arguments []argument, separator string) string {
	var parts []string
	for _, a := range arguments {
		text := a.name
		switch a.kind {
		case "pure-token":
			text = ""
		case "block":
			text = hint(a.members, " ")
		case "oneof":
			text = hint(a.members, "|")
		}
		if text = strings.TrimSpace(a.token + " " + text); a.multiple {
			text += " [" + text + " ...]"
		}
		if a.optional {
			text = "[" + text + "]"
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, separator)
}

func TestSyntaxBecomesHints(t *testing.T) {
	for syntax, want := range map[string]string{
		"key field value [field value ...]": "key field value [field value ...]",
		"[channel [channel ...]]":           "[channel [channel ...]]",
		"key [NX | EX seconds] [GET]":       "key [NX|EX seconds] [GET]",
		"<ON | OFF> [LIMIT offset count]":   "ON|OFF [LIMIT offset count]",
		"limit [AND limit ...]":             "limit [AND limit [AND limit ...]]",
	} {
		if got := hint(parseSyntax(syntax), " "); got != want {
			t.Errorf("%s: got %s", syntax, got)
		}
	}
}

func TestEveryCommandIsDocumented(t *testing.T) {
	for _, parent := range Specs() {
		for _, spec := range parent.withSubcommands() {
			shown := syntaxWord.FindAllString(hint(parseSyntax(spec.Syntax), " "), -1)
			for _, word := range syntaxWord.FindAllString(spec.Syntax, -1) {
				if !strings.Contains("<>()", word) && !slices.Contains(shown, word) {
					t.Errorf("%s: the hint %q lacks %q", spec.Name, shown, word)
				}
			}
			if spec.Summary == "" {
				t.Errorf("%s has no summary", spec.Name)
			}
		}
	}
}
