// Package command gives meaning to commands. One table feeds dispatch, COMMAND, scripts and the proxy.
//
// A Session runs on the client's node. It answers Local commands itself, and hands the rest, as a
// Unit, to an Engine. Wherever the state lives, an Executor runs the unit against the store.
package command

import (
	"fmt"
	"slices"
	"strings"

	"sluice/resp"
)

// Flags say how a command may be run.
type Flags uint16

// A command with none of Local, Stateless and Write reads state.
const (
	Write      Flags = 1 << iota // may change state
	Grows                        // may need memory; see Context.admit
	Steady                       // with Grows: an existing key stays about its size
	Slow                         // may take long, so the unit's time is checked after it
	Stateless                    // runs where the state is, but does not look at it
	Local                        // runs on the client's node, with a Session and no Store
	NoScript                     // refused in scripts; any other Local command has no Session there
	NoMulti                      // refused in a transaction
	Unqueued                     // runs at once in a transaction
	NoAuth                       // allowed before AUTH
	Subscribed                   // allowed while a RESP2 connection is subscribed
)

// Keys says which arguments are keys: from First to Last (negative counts from the end) in Steps.
type Keys struct {
	First, Last, Step int
	// Find, if set, returns the positions for a command whose keys move. The arity is checked.
	Find func(args resp.Command) []int
	// Guess, if set, is a quick Find that appends to positions and may err. It only guides prefetching.
	Guess func(args resp.Command, positions []int) []int
}

// The usual places of keys.
var (
	firstKey = Keys{First: 1, Last: 1, Step: 1}
	allKeys  = Keys{First: 1, Last: -1, Step: 1}
)

// Positions lists the keys among args.
func (k Keys) Positions(args resp.Command) (positions []int) {
	if k.Find != nil {
		return k.Find(args)
	}
	last := k.Last
	if last < 0 {
		last += len(args)
	}
	for at := k.First; k.First > 0 && at <= last && at < len(args); at += k.Step {
		positions = append(positions, at)
	}
	return positions
}

// Spec is one entry of the command table.
type Spec struct {
	Name    string // in lower case; a subcommand's becomes "parent|name" when it is registered
	Arity   int    // as in Redis: counts the name, and -n means at least n
	Flags   Flags
	Keys    Keys
	Group   string // as in COMMAND DOCS
	Syntax  string // the arguments, as in a manual: "key limit period [SLIDING]"
	Summary string
	Run     func(*Context)

	// Subcommands are chosen by the second word. The parent's Run, if any, is for when there is none.
	Subcommands []*Spec
}

// Is reports whether the command has any of these flags.
func (s *Spec) Is(flags Flags) bool { return s.Flags&flags != 0 }

// table has the commands by bucketOf their names. A map would need each name in lower case first.
var table [256][]*Spec

// bucketOf is the same in any letter case. The name is not empty.
func bucketOf[Text string | []byte](name Text) uint8 {
	const caseless = 0x1f
	last := len(name) - 1
	return uint8(last) + 7*(name[0]&caseless) + 31*(name[last/2]&caseless) + 13*(name[last]&caseless)
}

// register adds a family's commands. Each family's file calls it from init.
func register(group string, specs ...*Spec) {
	for _, spec := range specs {
		bucket := &table[bucketOf(spec.Name)]
		spec.Group, *bucket = group, append(*bucket, spec)
		for _, sub := range spec.Subcommands {
			sub.Group, sub.Name = group, spec.Name+"|"+sub.Name
		}
	}
}

// Specs lists the table by name.
func Specs() []*Spec {
	return slices.SortedFunc(slices.Values(slices.Concat(table[:]...)), func(a, b *Spec) int { return strings.Compare(a.Name, b.Name) })
}

// Lookup finds a command by its name in any letter case, or returns nil.
func Lookup(name []byte) *Spec {
	if len(name) > 0 {
		for _, spec := range table[bucketOf(name)] {
			if is(name, spec.Name) {
				return spec
			}
		}
	}
	return nil
}

// Resolve finds a request's command or subcommand and checks its arity. If that fails it returns
// the error reply's text.
func Resolve(args resp.Command) (*Spec, string) {
	spec := Lookup(args[0])
	if spec == nil {
		return nil, unknownCommand(args)
	}
	if spec.Subcommands != nil && len(args) > 1 {
		parent := spec
		at := slices.IndexFunc(parent.Subcommands, func(sub *Spec) bool { return is(args[1], sub.Name[len(parent.Name)+1:]) })
		if at < 0 {
			return nil, unknownSubcommand(parent, args[1])
		}
		spec = parent.Subcommands[at]
	}
	if len(args) != spec.Arity && (spec.Arity > 0 || len(args) < -spec.Arity) {
		return nil, wrongArity(spec)
	}
	return spec, ""
}

func unknownCommand(args resp.Command) string {
	text := fmt.Sprintf("ERR unknown command '%s'", clip(args[0]))
	if len(args) > 1 {
		text += ", with args beginning with: "
	}
	for room, rest := maxQuotedBytes, args[1:]; room > 0 && len(rest) > 0; rest = rest[1:] {
		quoted := fmt.Sprintf("'%s' ", rest[0][:min(len(rest[0]), room)])
		text, room = text+quoted, room-len(quoted)
	}
	return text
}

func unknownSubcommand(parent *Spec, name []byte) string {
	known := make([]string, len(parent.Subcommands))
	for i, sub := range parent.Subcommands {
		known[i] = strings.ToUpper(sub.Name[len(parent.Name)+1:])
	}
	return fmt.Sprintf("ERR unknown subcommand '%s'. %s has %s.", clip(name), strings.ToUpper(parent.Name), strings.Join(known, ", "))
}

// wrongArity is Redis's text. Our own commands add their form, since no other manual has it.
func wrongArity(spec *Spec) string {
	text := fmt.Sprintf("ERR wrong number of arguments for '%s' command", spec.Name)
	if strings.HasPrefix(spec.Name, "cl.") {
		text += "; usage: " + spec.Usage()
	}
	return text
}

// Usage is the command's name and its Syntax.
func (s *Spec) Usage() string {
	return strings.TrimSpace(strings.ToUpper(strings.ReplaceAll(s.Name, "|", " ")) + " " + s.Syntax)
}

// clip shortens a user's word for an error message.
func clip(word []byte) []byte { return word[:min(len(word), maxQuotedBytes)] }

func toLower(b byte) byte {
	if b-'A' <= 'Z'-'A' {
		return b + 'a' - 'A'
	}
	return b
}

// is reports whether a word is a lower-case keyword, in any letter case.
func is(word []byte, keyword string) bool {
	if len(word) != len(keyword) {
		return false
	}
	for i, b := range word {
		if toLower(b) != keyword[i] {
			return false
		}
	}
	return true
}
