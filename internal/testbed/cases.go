package testbed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sluice/resp"
)

// Case is a pipeline of commands with their right replies: one line of a file in integration/testdata/cases.
type Case struct {
	Name  string
	Steps []Step
}

// Step is a command and its right reply.
type Step struct {
	Send Words
	// Want is the reply as JSON. In it, "*" is anything, {"error": true} is any error, {"error": "ERR"}
	// is one with that prefix, and {"min": 1, "max": 9} is an integer in that range.
	Want json.RawMessage
}

// Words is a command: in JSON, an array or a string to split on spaces.
type Words []string

// UnmarshalJSON reads either form.
func (w *Words) UnmarshalJSON(text []byte) error {
	var line string
	if json.Unmarshal(text, &line) == nil {
		*w = strings.Fields(line)
		return nil
	}
	return json.Unmarshal(text, (*[]string)(w))
}

const caseSuffix = ".jsonl"

func casesDir(t T) string { return filepath.Join(Root(t), "integration", "testdata", "cases") }

// CaseFiles names the files of cases, as in "throttle-edges".
func CaseFiles(t T) []string {
	t.Helper()
	entries, err := os.ReadDir(casesDir(t))
	Check(t, err)
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), caseSuffix); ok {
			names = append(names, name)
		}
	}
	return names
}

// ReadCases reads a file that CaseFiles names.
func ReadCases(t T, file string) []Case {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(casesDir(t), file+caseSuffix))
	Check(t, err)
	var cases []Case
	for line := range bytes.Lines(text) {
		var c Case
		Check(t, json.Unmarshal(line, &c))
		cases = append(cases, c)
	}
	return cases
}

// RunCases runs these files, or else all of them, against a server that has not seen them.
func RunCases(t T, addr string, files ...string) {
	t.Helper()
	if len(files) == 0 {
		files = CaseFiles(t)
	}
	client := Dial(t, addr)
	for _, file := range files {
		for _, c := range ReadCases(t, file) {
			if err := c.Run(client.Conn); err != nil {
				t.Errorf("%s: %s: %v", file, c.Name, err)
			}
		}
	}
}

// Run sends the case, and returns an error that lists its wrong replies.
func (c Case) Run(conn *Conn) error {
	var commands [][]string
	for _, step := range c.Steps {
		commands = append(commands, step.Send)
	}
	replies, err := conn.Exchange(commands...)
	for i, reply := range replies {
		if step := c.Steps[i]; !matches(step.Want, reply) {
			err = errors.Join(err, fmt.Errorf("%q: got %q, want %s", step.Send, reply.Raw, step.Want))
		}
	}
	return err
}

func matches(want json.RawMessage, got Reply) bool {
	switch want[0] {
	case 'n':
		return got.Kind == resp.KindNull
	case '"':
		var text string
		isText := got.Kind == resp.KindBulk || got.Kind == resp.KindStatus
		return json.Unmarshal(want, &text) == nil && (text == "*" || (isText && got.Text == text))
	case '[':
		var items []json.RawMessage
		return json.Unmarshal(want, &items) == nil && got.Kind == resp.KindArray && slices.EqualFunc(items, got.Items, matches)
	case '{':
		var rule struct {
			Error    json.RawMessage
			Min, Max int64
		}
		if json.Unmarshal(want, &rule) != nil {
			return false
		}
		if rule.Error == nil {
			return got.Kind == resp.KindInt && rule.Min <= got.Int && got.Int <= rule.Max
		}
		return got.Kind == resp.KindError && (string(rule.Error) == "true" || strings.HasPrefix(got.Text, strings.Trim(string(rule.Error), `"`)))
	default:
		return got.Kind == resp.KindInt && got.String() == string(want)
	}
}
