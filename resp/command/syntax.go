package command

import (
	"regexp"
	"slices"
	"strings"

	"sluice/resp"
)

// argument is a part of a command's Syntax, in the shape that redis-cli makes hints from.
type argument struct {
	name, token        string
	kind               string // string, key, pure-token, block or oneof
	optional, multiple bool
	members            []argument
}

var syntaxWord = regexp.MustCompile(`[\[\]<>()|]|\.\.\.|[^\s\[\]<>()|]+`)

// parseSyntax reads the notation of a manual: KEYWORD, value, [optional], <this | that> and "...".
func parseSyntax(syntax string) []argument {
	words := syntaxWords(syntaxWord.FindAllString(syntax, -1))
	choices, _ := words.choices()
	if len(choices) == 1 {
		return choices[0]
	}
	return []argument{oneOf(choices)}
}

// syntaxWords is what remains to be read.
type syntaxWords []string

// choices reads sequences between bars up to a closing bracket, and whether they end in "...".
func (w *syntaxWords) choices() (choices [][]argument, repeats bool) {
	var sequence []argument
	for len(*w) > 0 {
		word := (*w)[0]
		*w = (*w)[1:]
		switch word {
		case "]", ">", ")":
			return append(choices, sequence), repeats
		case "|":
			choices, sequence = append(choices, sequence), nil
		case "...":
			repeats = true
		case "[", "<", "(":
			sequence = w.appendGroup(sequence, word == "[")
		default:
			sequence = append(sequence, plainArgument(word))
		}
	}
	return append(choices, sequence), repeats
}

func (w *syntaxWords) appendGroup(sequence []argument, optional bool) []argument {
	choices, repeats := w.choices()
	// "a b [a b ...]" is one argument that repeats.
	if start := len(sequence) - len(choices[0]); repeats && start >= 0 && len(choices) == 1 &&
		slices.EqualFunc(sequence[start:], choices[0], func(a, b argument) bool { return a.name == b.name }) {
		sequence, optional = sequence[:start], false
	}
	group := oneOf(choices)
	group.optional, group.multiple = group.optional || optional, group.multiple || repeats
	return append(sequence, group)
}

func plainArgument(word string) argument {
	switch {
	case word == strings.ToUpper(word):
		return argument{name: strings.ToLower(word), token: word, kind: "pure-token"}
	case word == "key":
		return argument{name: word, kind: "key"}
	}
	return argument{name: word, kind: "string"}
}

func oneOf(choices [][]argument) argument {
	if len(choices) == 1 {
		return block(choices[0])
	}
	choice := argument{name: "choice", kind: "oneof"}
	for _, sequence := range choices {
		choice.members = append(choice.members, block(sequence))
	}
	return choice
}

// block makes one argument of a sequence. A keyword and its value are one as well.
func block(sequence []argument) argument {
	if len(sequence) == 1 {
		return sequence[0]
	}
	if len(sequence) > 1 && sequence[0].kind == "pure-token" && !sequence[0].optional {
		if value := block(sequence[1:]); value.token == "" && !value.optional && !value.multiple {
			value.token = sequence[0].token
			return value
		}
	}
	return argument{name: "block", kind: "block", members: sequence}
}

// writeArguments writes the field "arguments" of a map, if there are any.
func writeArguments(out *resp.Writer, arguments []argument) {
	if len(arguments) == 0 {
		return
	}
	out.BulkString("arguments")
	out.Array(len(arguments))
	for _, a := range arguments {
		var flags []string
		if a.optional {
			flags = append(flags, "optional")
		}
		if a.multiple {
			flags = append(flags, "multiple")
		}
		if a.multiple && a.token != "" {
			flags = append(flags, "multiple_token")
		}
		out.Map(2 + min(len(a.token), 1) + min(len(flags), 1) + min(len(a.members), 1))
		writeFields(out, "name", a.name, "type", a.kind)
		if a.token != "" {
			writeFields(out, "token", a.token)
		}
		if len(flags) > 0 {
			out.BulkString("flags")
			writeStatusSet(out, flags)
		}
		writeArguments(out, a.members)
	}
}
