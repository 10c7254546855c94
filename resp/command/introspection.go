package command

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"sluice/resp"
)

// maxDescribed bounds the names in one COMMAND INFO or DOCS, whose replies are far longer than they.
const maxDescribed = 1000

func init() {
	spec := container("command", "Describes commands.", Local,
		&Spec{Name: "count", Arity: 2, Run: commandCount, Summary: "Counts the commands."},
		&Spec{Name: "list", Arity: -2, Run: commandList, Syntax: "[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]", Summary: "Lists the commands' names."},
		&Spec{Name: "info", Arity: -2, Run: commandInfo, Syntax: "[name [name ...]]", Summary: "Gives commands' arity, flags and keys."},
		&Spec{Name: "docs", Arity: -2, Run: commandDocs, Syntax: "[name [name ...]]", Summary: "Gives commands' summaries and arguments."},
		&Spec{Name: "getkeys", Arity: -3, Run: commandGetKeys, Syntax: "command [arg [arg ...]]", Summary: "Picks out the keys of a call."},
		&Spec{Name: "getkeysandflags", Arity: -3, Run: commandGetKeys, Syntax: "command [arg [arg ...]]", Summary: "Picks out the keys of a call, and their use."},
	)
	spec.Arity, spec.Run = -1, commandInfo
	register("server", spec)
}

// container makes a command of subcommands, which all get its flags, and adds HELP to them.
func container(name, summary string, flags Flags, subcommands ...*Spec) *Spec {
	parent := &Spec{Name: name, Arity: -2, Flags: flags, Summary: summary}
	parent.Subcommands = append(slices.Clip(subcommands), &Spec{Name: "help", Arity: 2, Run: parent.help, Summary: "Lists the subcommands."})
	for _, sub := range parent.Subcommands {
		sub.Flags |= flags
	}
	return parent
}

func (s *Spec) help(c *Context) {
	c.Out.Array(2 * len(s.Subcommands))
	for _, sub := range s.Subcommands {
		c.Out.Status(sub.Usage())
		c.Out.Status("    " + sub.Summary)
	}
}

// describedSpecs finds the commands that COMMAND INFO or DOCS names, with nil for an unknown one.
func describedSpecs(c *Context) ([]*Spec, bool) {
	if len(c.Args) <= 2 {
		return Specs(), true
	}
	if len(c.Args[2:]) > maxDescribed {
		c.Out.Error(fmt.Sprintf("ERR at most %d commands can be described at once", maxDescribed))
		return nil, false
	}
	specs := make([]*Spec, len(c.Args[2:]))
	for i, name := range c.Args[2:] {
		parentName, _, _ := bytes.Cut(name, []byte("|"))
		if parent := Lookup(parentName); parent != nil {
			for _, spec := range parent.withSubcommands() {
				if is(name, spec.Name) {
					specs[i] = spec
				}
			}
		}
	}
	return specs, true
}

func (s *Spec) withSubcommands() []*Spec { return append([]*Spec{s}, s.Subcommands...) }

func commandCount(c *Context) { c.Out.Int(int64(len(table))) }

func commandList(c *Context) {
	var keep func(*Spec) bool
	switch filtered := len(c.Args) == 5 && is(c.Args[2], "filterby"); {
	case len(c.Args) == 2:
		keep = func(*Spec) bool { return true }
	case filtered && is(c.Args[3], "module"):
		keep = func(*Spec) bool { return false }
	case filtered && is(c.Args[3], "aclcat"):
		category := "@" + strings.ToLower(string(clip(c.Args[4])))
		keep = func(spec *Spec) bool { return slices.Contains(spec.categories(), category) }
	case filtered && is(c.Args[3], "pattern") && len(c.Args[4]) > maxPatternBytes:
		c.Out.Error(errPatternTooLong)
		return
	case filtered && is(c.Args[3], "pattern"):
		pattern := bytes.ToLower(c.Args[4])
		keep = func(spec *Spec) bool { return matchGlob(pattern, []byte(spec.Name)) }
	default:
		c.Out.Error(errSyntax)
		return
	}
	var names []string
	for _, parent := range Specs() {
		for _, spec := range parent.withSubcommands() {
			if keep(spec) {
				names = append(names, spec.Name)
			}
		}
	}
	c.Out.Strings(names...)
}

func commandInfo(c *Context) {
	if specs, ok := describedSpecs(c); ok {
		c.Out.Array(len(specs))
		for _, spec := range specs {
			writeCommandInfo(c.Out, spec)
		}
	}
}

func writeCommandInfo(out *resp.Writer, spec *Spec) {
	if spec == nil {
		out.Null()
		return
	}
	out.Array(10)
	writeIntField(out, spec.Name, int64(spec.Arity))
	writeStatusSet(out, spec.flagNames())
	out.Int(int64(spec.Keys.First))
	out.Int(int64(spec.Keys.Last))
	out.Int(int64(spec.Keys.Step))
	writeStatusSet(out, spec.categories())
	out.Set(0) // tips for spreading a call over shards
	writeKeySpecs(out, spec)
	out.Set(len(spec.Subcommands))
	for _, sub := range spec.Subcommands {
		writeCommandInfo(out, sub)
	}
}

func writeStatusSet(out *resp.Writer, names []string) {
	out.Set(len(names))
	for _, name := range names {
		out.Status(name)
	}
}

func (s *Spec) hasKeys() bool { return s.Keys.First > 0 || s.Keys.Find != nil }

func (s *Spec) flagNames() (names []string) {
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"write", s.Is(Write)},
		{"readonly", !s.Is(Write | Local | Stateless | Unqueued)},
		{"denyoom", s.Is(Grows)},
		{"pubsub", s.Group == "pubsub"},
		{"noscript", s.Is(NoScript)},
		{"fast", !s.Is(Slow)},
		{"no_auth", s.Is(NoAuth)},
		{"no_multi", s.Is(NoMulti)},
		{"movablekeys", s.Keys.Find != nil},
	} {
		if flag.set {
			names = append(names, flag.name)
		}
	}
	return names
}

// categories are the command's groups, in the form of Redis's access lists.
func (s *Spec) categories() []string {
	group := strings.NewReplacer("-", "", "generic", "keyspace", "transactions", "transaction").Replace(s.Group)
	names := []string{"@" + group, "@fast"}
	if s.Is(Slow) {
		names[1] = "@slow"
	}
	if s.Is(Write) {
		return append(names, "@write")
	}
	if s.hasKeys() {
		return append(names, "@read")
	}
	return names
}

func (s *Spec) keyUse() []string {
	if s.Is(Write) {
		return []string{"RW", "access", "update"}
	}
	return []string{"RO", "access"}
}

// writeKeySpecs describes fixed key positions. For keys that move, clients ask COMMAND GETKEYS.
func writeKeySpecs(out *resp.Writer, spec *Spec) {
	if !spec.hasKeys() {
		out.Set(0)
		return
	}
	out.Set(1)
	out.Map(3)
	out.BulkString("flags")
	writeStatusSet(out, spec.keyUse())
	startSearch := func(name, kind string, fields int) {
		out.BulkString(name)
		out.Map(2)
		writeFields(out, "type", kind, "spec")
		out.Map(fields)
	}
	keys := spec.Keys
	if keys.Find != nil {
		startSearch("begin_search", "unknown", 0)
		startSearch("find_keys", "unknown", 0)
		return
	}
	if keys.Last > 0 {
		keys.Last -= keys.First
	}
	startSearch("begin_search", "index", 1)
	writeIntField(out, "index", int64(keys.First))
	startSearch("find_keys", "range", 3)
	writeIntField(out, "lastkey", int64(keys.Last))
	writeIntField(out, "keystep", int64(keys.Step))
	writeIntField(out, "limit", 0)
}

func commandGetKeys(c *Context) {
	call := c.Args[2:]
	switch spec, _ := Resolve(call); {
	case Lookup(call[0]) == nil:
		c.Out.Error("ERR Invalid command specified")
	case !Lookup(call[0]).hasKeys():
		c.Out.Error("ERR The command has no key arguments")
	case spec == nil:
		c.Out.Error("ERR Invalid number of arguments specified for command")
	default:
		positions, withUse := spec.Keys.Positions(call), is(c.Args[1], "getkeysandflags")
		c.Out.Array(len(positions))
		for _, at := range positions {
			if withUse {
				c.Out.Array(2)
			}
			c.Out.Bulk(call[at])
			if withUse {
				writeStatusSet(c.Out, spec.keyUse())
			}
		}
	}
}

func commandDocs(c *Context) {
	if specs, ok := describedSpecs(c); ok {
		writeDocs(c.Out, slices.DeleteFunc(specs, func(spec *Spec) bool { return spec == nil }))
	}
}

func writeDocs(out *resp.Writer, specs []*Spec) {
	out.Map(len(specs))
	for _, spec := range specs {
		arguments := parseSyntax(spec.Syntax)
		out.BulkString(spec.Name)
		out.Map(2 + min(len(arguments), 1) + min(len(spec.Subcommands), 1))
		writeFields(out, "summary", spec.Summary, "group", spec.Group)
		writeArguments(out, arguments)
		if len(spec.Subcommands) > 0 {
			out.BulkString("subcommands")
			writeDocs(out, spec.Subcommands)
		}
	}
}
