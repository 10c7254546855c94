package vm

import (
	"fmt"

	"github.com/yuin/gopher-lua/ast"
)

func (c *compiler) block(nodes []ast.Stmt) statement {
	first := len(c.locals)
	return c.endScope(first, c.sequence(nodes))
}

// sequence compiles statements whose locals stay in scope.
func (c *compiler) sequence(nodes []ast.Stmt) statement {
	steps := make([]statement, len(nodes))
	for i, node := range nodes {
		steps[i] = c.statement(node)
	}
	if len(steps) == 1 {
		return steps[0]
	}
	return func(m *Machine) flow {
		for _, step := range steps {
			if end := step(m); end != flowNext {
				return end
			}
		}
		return flowNext
	}
}

func (c *compiler) statement(node ast.Stmt) statement {
	c.descend(node)
	defer c.ascend()
	switch s := node.(type) {
	case *ast.LocalAssignStmt:
		return c.localStatement(s)
	case *ast.AssignStmt:
		return c.assignment(s)
	case *ast.FuncDefStmt:
		return c.definition(s)
	case *ast.FuncCallStmt:
		call := c.expression(s.Expr).eval
		return func(m *Machine) flow {
			call(m)
			return flowNext
		}
	case *ast.DoBlockStmt:
		return c.block(s.Stmts)
	case *ast.IfStmt:
		return c.ifStatement(s)
	case *ast.WhileStmt:
		return c.whileLoop(s)
	case *ast.RepeatStmt:
		return c.repeatLoop(s)
	case *ast.NumberForStmt:
		return c.countingLoop(s)
	case *ast.GenericForStmt:
		return c.iteratorLoop(s)
	case *ast.ReturnStmt:
		return returnStatement(c.expressions(s.Exprs))
	case *ast.BreakStmt:
		if c.loops == 0 {
			c.fail("no loop to break")
		}
		return func(*Machine) flow { return flowBreak }
	}
	panic(fmt.Sprintf("unknown statement %T", node))
}

func setLocal(slot int, eval expression) statement {
	return func(m *Machine) flow {
		v := eval(m)
		m.stack[m.base+slot] = v
		return flowNext
	}
}

func (c *compiler) localStatement(s *ast.LocalAssignStmt) statement {
	// The tree tells "local function f" from "local f = function" only by giving it a last line.
	if s.LastLine() != 0 {
		slot := c.declare(s.Names...)
		return setLocal(slot, c.expression(s.Exprs[0]).eval)
	}
	values := c.expressions(s.Exprs)
	first, count := c.declare(s.Names...), len(s.Names)
	if count == 1 && len(values) == 1 {
		return setLocal(first, values[0].eval)
	}
	pushValues := pushEach(values)
	return func(m *Machine) flow {
		base := m.top
		pushValues(m)
		m.popIntoLocals(base, first, count)
		return flowNext
	}
}

func (m *Machine) popIntoLocals(base, first, count int) {
	values := m.stack[base:m.top]
	for i := range count {
		m.stack[m.base+first+i] = optional(values, i)
	}
	m.top = base
}

// target is the left side of an assignment: a field if it has an object, else a local or an upvalue.
type target struct {
	object, key expression
	origin      origin
	isLocal     bool
	index       int
}

func (c *compiler) target(node ast.Expr) target {
	if e, ok := node.(*ast.AttrGetExpr); ok {
		object := c.expression(e.Object)
		return target{object: object.eval, key: c.expression(e.Key).eval, origin: object.origin}
	}
	name := node.(*ast.IdentExpr).Value
	if slot := c.findLocal(name); slot >= 0 {
		return target{isLocal: true, index: slot}
	}
	if i := c.findUpvalue(c.scope, name); i >= 0 {
		return target{index: i}
	}
	return target{object: constant(c.globals.Value()).eval, key: constant(String(name)).eval}
}

func (t target) assign(at *site, eval expression) statement {
	if t.isLocal {
		return setLocal(t.index, eval)
	}
	if t.object == nil {
		return func(m *Machine) flow {
			v := eval(m)
			*m.closure.upvalues[t.index].ref = v
			return flowNext
		}
	}
	return func(m *Machine) flow {
		object, key, v := t.object(m), t.key(m), eval(m)
		if object.is(KindTable) {
			table := object.Table()
			if i, ok := table.arrayIndex(key); ok && table.meta == nil && !table.readOnly {
				table.array[i] = v
				return flowNext
			}
		}
		m.setIndex(at, object, key, v)
		return flowNext
	}
}

func (c *compiler) definition(s *ast.FuncDefStmt) statement {
	name := s.Name.Func
	if name == nil {
		name = &ast.AttrGetExpr{Object: s.Name.Receiver, Key: &ast.StringExpr{Value: s.Name.Method}}
	}
	t := c.target(name)
	return t.assign(c.site(t.origin), c.closure(s.Func, s.Name.Func == nil))
}

func (c *compiler) assignment(s *ast.AssignStmt) statement {
	targets := make([]target, len(s.Lhs))
	for i, node := range s.Lhs {
		targets[i] = c.target(node)
	}
	values := c.expressions(s.Rhs)
	if len(targets) == 1 && len(values) == 1 {
		return targets[0].assign(c.site(targets[0].origin), values[0].eval)
	}
	// Every object, key and value goes on the stack before any target changes, and the last changes first.
	var operands []operand
	stores := make([]statement, len(targets))
	for _, t := range targets {
		if t.object != nil {
			operands = append(operands, operand{eval: t.object}, operand{eval: t.key})
		}
	}
	size, used := len(operands)+len(targets), 0
	stacked := func(i int) expression { return func(m *Machine) Value { return m.stack[m.top-size+i] } }
	for i, t := range targets {
		if t.object != nil {
			t.object, t.key, used = stacked(used), stacked(used+1), used+2
		}
		stores[len(stores)-1-i] = t.assign(c.site(t.origin), stacked(len(operands)+i))
	}
	pushOperands := pushEach(append(operands, values...))
	return func(m *Machine) flow {
		base := m.top
		pushOperands(m)
		m.setTop(base + size)
		for _, store := range stores {
			store(m)
		}
		m.top = base
		return flowNext
	}
}

func (c *compiler) ifStatement(s *ast.IfStmt) statement {
	type branch struct {
		test condition
		body statement
	}
	var branches []branch
	var otherwise []ast.Stmt
	for s != nil {
		test := c.expression(s.Condition).condition()
		branches, otherwise = append(branches, branch{test, c.block(s.Then)}), s.Else
		if s = nil; len(otherwise) == 1 {
			s, _ = otherwise[0].(*ast.IfStmt)
		}
	}
	if only := branches[0]; len(branches) == 1 && len(otherwise) == 0 {
		return func(m *Machine) flow {
			if only.test(m) {
				return only.body(m)
			}
			return flowNext
		}
	}
	last := c.block(otherwise)
	return func(m *Machine) flow {
		for _, b := range branches {
			if b.test(m) {
				return b.body(m)
			}
		}
		return last(m)
	}
}

func returnStatement(values []operand) statement {
	if len(values) == 1 && values[0].tail != nil {
		return values[0].tail
	}
	if len(values) == 1 && values[0].spread == nil {
		eval := values[0].eval
		return func(m *Machine) flow {
			m.returned = eval(m)
			return flowReturn
		}
	}
	pushValues := pushEach(values)
	return func(m *Machine) flow {
		base := m.top
		pushValues(m)
		m.results = base
		return flowReturnMany
	}
}
