package vm

// These read the arguments of library functions. Indexes count from 0, and messages from 1.

func optional(args []Value, i int) Value {
	if i < len(args) {
		return args[i]
	}
	return Nil
}

func (m *Machine) failArgument(i int, problem string) {
	name := "?"
	if m.site != nil && m.site.operands[0].scope != "" {
		name = m.site.operands[0].name
		if m.site.operands[0].scope == "method" {
			if i--; i < 0 {
				m.failf("calling '%s' on bad self (%s)", name, problem)
			}
		}
	}
	m.failf("bad argument #%d to '%s' (%s)", i+1, name, problem)
}

func (m *Machine) failType(args []Value, i int, want Kind) {
	got := "no value"
	if i < len(args) {
		got = args[i].Kind().String()
	}
	m.failArgument(i, want.String()+" expected, got "+got)
}

func (m *Machine) anyArg(args []Value, i int) Value {
	if i >= len(args) {
		m.failArgument(i, "value expected")
	}
	return args[i]
}

func (m *Machine) kindArg(args []Value, i int, want Kind) Value {
	if !optional(args, i).is(want) {
		m.failType(args, i, want)
	}
	return args[i]
}

func (m *Machine) tableArg(args []Value, i int) *Table { return m.kindArg(args, i, KindTable).Table() }

func (m *Machine) numberArg(args []Value, i int) float64 {
	m.Poll()
	n, ok := optional(args, i).ToNumber()
	if !ok {
		m.failType(args, i, KindNumber)
	}
	return n
}

// longArg reads a C long, and intArg a C int.
func (m *Machine) longArg(args []Value, i int) int { return int(Truncate(m.numberArg(args, i))) }
func (m *Machine) intArg(args []Value, i int) int  { return int(int32(m.longArg(args, i))) }

func (m *Machine) longArgOr(args []Value, i, fallback int) int {
	if optional(args, i).isNil() {
		return fallback
	}
	return m.longArg(args, i)
}

func (m *Machine) intArgOr(args []Value, i, fallback int) int {
	return int(int32(m.longArgOr(args, i, fallback)))
}

func (m *Machine) stringArg(args []Value, i int) string {
	if !optional(args, i).IsText() {
		m.failType(args, i, KindString)
	}
	return m.toText(args[i])
}

func (m *Machine) stringArgOr(args []Value, i int, fallback string) string {
	if optional(args, i).isNil() {
		return fallback
	}
	return m.stringArg(args, i)
}
