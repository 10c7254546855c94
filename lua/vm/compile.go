package vm

import (
	"fmt"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// The forms of compiled code.
type (
	expression func(m *Machine) Value
	condition  func(m *Machine) bool
	pusher     func(m *Machine) // leaves any number of values on the stack
	statement  func(m *Machine) flow
)

// Program is a compiled chunk.
type Program struct{ main function }

// proto is a compiled function.
type proto struct {
	body        statement
	params      int
	slots       int // for locals, parameters first
	depth       int // of its syntax tree
	usesVarargs bool
}

// Compile compiles source. In errors the chunk goes by its name, which starts with @.
func (m *Machine) Compile(name, source string) (program *Program, err error) {
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case syntaxError:
			err = fmt.Errorf("%s:%d: %s", newChunk(name, syntaxNameWidth).short, raised.line, raised.message)
		default:
			err = &Error{Message: fmt.Sprint("internal error: ", raised), Internal: true}
		}
	}()
	block, gotoAlias := parseSource(source)
	c := compiler{globals: m.globals, chunk: newChunk(name, runtimeNameWidth), gotoAlias: gotoAlias, inScope: map[string]int{}, line: 1}
	main := c.function(&ast.FunctionExpr{ParList: &ast.ParList{HasVargs: true}, Stmts: block}, false)
	return &Program{function{proto: main.proto}}, nil
}

type compiler struct {
	*scope
	globals   *Table
	chunk     *chunk
	gotoAlias string
	inScope   map[string]int // counts the locals of each name in all open functions, so that a global needs no search
	line      int            // the furthest seen, to which Lua ascribes most operations
	depth     int
}

// scope is the function being compiled.
type scope struct {
	outer      *scope
	proto      *proto
	locals     []local // a local's index is its slot
	captures   []captureSource
	variadic   bool
	loops      int
	firstDepth int
}

type local struct {
	name     string
	captured bool
}

// captureSource is the local or upvalue of the enclosing function that an upvalue is made from.
type captureSource struct {
	name    string
	isLocal bool
	index   int
}

func (c *compiler) fail(message string) { panic(syntaxError{c.line, message}) }

// descend enters a node of the tree, and ascend leaves it.
func (c *compiler) descend(node ast.PositionHolder) {
	c.line = max(c.line, node.Line())
	if c.depth++; c.depth > maxTreeDepth {
		c.fail(tooDeepMessage)
	}
	c.proto.depth = max(c.proto.depth, c.depth-c.firstDepth)
}

func (c *compiler) ascend() { c.depth-- }

func (c *compiler) site(operands ...origin) *site {
	at := &site{chunk: c.chunk, line: c.line}
	copy(at.operands[:], operands)
	return at
}

// spelling undoes the renaming of goto.
func (c *compiler) spelling(name string) string {
	if name == c.gotoAlias {
		return "goto"
	}
	return name
}

// declare brings locals into scope and returns the slot of the first.
func (c *compiler) declare(names ...string) int {
	first := len(c.locals)
	if first+len(names) > maxLocals {
		c.fail(fmt.Sprintf("function has more than %d local variables", maxLocals))
	}
	for _, name := range names {
		c.locals = append(c.locals, local{name: name})
		c.inScope[name]++
	}
	c.proto.slots = max(c.proto.slots, len(c.locals))
	return first
}

// endScope drops the locals from a slot up, and has body close those that a function captured.
func (c *compiler) endScope(first int, body statement) statement {
	captured := false
	for _, l := range c.locals[first:] {
		captured = captured || l.captured
		c.inScope[l.name]--
	}
	c.locals = c.locals[:first]
	if !captured {
		return body
	}
	return func(m *Machine) flow {
		end := body(m)
		m.closeUpvalues(m.base + first)
		return end
	}
}

func (s *scope) findLocal(name string) int {
	slot := len(s.locals) - 1
	for slot >= 0 && s.locals[slot].name != name {
		slot--
	}
	return slot
}

// findUpvalue returns the index of the upvalue for a name, or -1 if the name is global.
func (c *compiler) findUpvalue(s *scope, name string) int {
	known := slices.IndexFunc(s.captures, func(from captureSource) bool { return from.name == name })
	if known >= 0 || c.inScope[name] == 0 {
		return known
	}
	from := captureSource{name: name, index: s.outer.findLocal(name)}
	if from.isLocal = from.index >= 0; from.isLocal {
		s.outer.locals[from.index].captured = true
	} else {
		from.index = c.findUpvalue(s.outer, name)
	}
	if len(s.captures) == maxUpvalues {
		c.fail(fmt.Sprintf("function has more than %d upvalues", maxUpvalues))
	}
	s.captures = append(s.captures, from)
	return len(s.captures) - 1
}

func (c *compiler) function(e *ast.FunctionExpr, isMethod bool) *scope {
	s := &scope{outer: c.scope, proto: &proto{}, variadic: e.ParList.HasVargs, firstDepth: c.depth}
	c.scope = s
	if isMethod {
		c.declare("self")
	}
	c.declare(e.ParList.Names...)
	s.proto.params = len(s.locals)
	hasArg := s.variadic && s.outer != nil
	if hasArg {
		c.declare("arg")
	}
	body := c.sequence(e.Stmts)
	if hasArg {
		body = s.proto.withArg(body)
	}
	s.proto.body = c.endScope(0, body)
	c.scope, c.line = s.outer, max(c.line, e.LastLine())
	return s
}

// withArg sets the local arg, in which Lua 5.1 lists the extra arguments of a function that never says "...".
func (p *proto) withArg(body statement) statement {
	listed := !p.usesVarargs
	p.usesVarargs = true
	return func(m *Machine) flow {
		arg := Nil
		if listed {
			t := m.NewTable(len(m.varargs), 1)
			m.SetField(t, "n", integer(copy(t.array, m.varargs)))
			arg = t.Value()
		}
		m.stack[m.base+p.params] = arg
		return body(m)
	}
}

func (c *compiler) closure(e *ast.FunctionExpr, isMethod bool) expression {
	s := c.function(e, isMethod)
	p, captures := s.proto, s.captures
	return func(m *Machine) Value {
		f := &m.functions.take(m, 1)[0]
		f.proto, f.upvalues = p, m.captures.take(m, len(captures))
		for i, from := range captures {
			if from.isLocal {
				f.upvalues[i] = m.capture(m.base + from.index)
			} else {
				f.upvalues[i] = m.closure.upvalues[from.index]
			}
		}
		return f.value()
	}
}
