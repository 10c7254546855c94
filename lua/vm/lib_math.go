package vm

import (
	"math"
	"math/rand/v2"
)

func (m *Machine) openMath() {
	const radiansPerDegree = math.Pi / 180
	library := Library{
		"pi":    Number(math.Pi),
		"huge":  Number(math.Inf(1)),
		"abs":   numeric(math.Abs),
		"ceil":  numeric(math.Ceil),
		"floor": numeric(math.Floor),
		"sqrt":  numeric(math.Sqrt),
		"deg":   numeric(func(n float64) float64 { return n / radiansPerDegree }),
		"rad":   numeric(func(n float64) float64 { return n * radiansPerDegree }),
		"acos":  numeric(math.Acos),
		"asin":  numeric(math.Asin),
		"log":   numeric(math.Log),
		"log10": numeric(log10),
		"atan2": numericPair(math.Atan2),
		"pow":   numericPair(power),
		"fmod":  numericPair(func(a, b float64) float64 { return invalidAsC(math.Mod(a, b), a, b) }),
		"ldexp": numericPair(func(a, b float64) float64 { return math.Ldexp(a, int(int32(Truncate(b)))) }),
		"max": extreme(func(best, n float64) float64 {
			if n > best {
				return n
			}
			return best
		}),
		"min": extreme(func(best, n float64) float64 {
			if n < best {
				return n
			}
			return best
		}),
		"frexp": pushing(func(m *Machine, args []Value) {
			fraction, exponent := math.Frexp(m.numberArg(args, 0))
			m.pushAll(Number(fraction), integer(exponent))
		}),
		"modf":   pushing(mathModf),
		"random": Func(mathRandom),
		"randomseed": Proc(func(m *Machine, args []Value) {
			m.random = seededRandom{seeded: true, state: uint64(uint32(m.intArg(args, 0)))<<16 | 0x330e}
		}),
	}
	library["mod"] = library["fmod"]
	for name, f := range map[string]func(float64) float64{
		"atan": math.Atan, "cos": math.Cos, "cosh": math.Cosh, "exp": math.Exp,
		"sin": math.Sin, "sinh": math.Sinh, "tan": math.Tan, "tanh": math.Tanh,
	} {
		library[name] = numeric(func(n float64) float64 { return invalidAsC(f(n), n, 0) })
	}
	m.DefineLibrary("math", library)
}

func numeric(f func(float64) float64) Value {
	one := func(m *Machine, args []Value) Value { return Number(f(m.numberArg(args, 0))) }
	return (&function{one: one, numeric: f}).value()
}

func numericPair(f func(a, b float64) float64) Value {
	one := func(m *Machine, args []Value) Value {
		b := m.numberArg(args, 1) // Lua finds fault with this one first
		return Number(f(m.numberArg(args, 0), b))
	}
	return (&function{one: one, pair: f}).value()
}

func extreme(pick func(best, n float64) float64) Value {
	one := func(m *Machine, args []Value) Value {
		best := m.numberArg(args, 0)
		for i := 1; i < len(args); i++ {
			best = pick(best, m.numberArg(args, i))
		}
		return Number(best)
	}
	return (&function{one: one, pair: pick}).value()
}

// log10 is exact for powers of ten, as C's is and Go's is not.
func log10(n float64) float64 {
	result := math.Log10(n)
	if whole := math.Round(result); power(10, whole) == n {
		return whole
	}
	return result
}

func mathModf(m *Machine, args []Value) {
	n := m.numberArg(args, 0)
	whole, fraction := math.Modf(n)
	if math.IsInf(n, 0) {
		fraction = math.Copysign(0, n)
	}
	m.pushAll(Number(whole), Number(fraction))
}

// seededRandom is POSIX's lrand48 once a script has seeded it, and unpredictable until then.
type seededRandom struct {
	seeded bool
	state  uint64
}

func (r *seededRandom) fraction() float64 {
	if !r.seeded {
		return rand.Float64()
	}
	r.state = (r.state*0x5deece66d + 0xb) & (1<<48 - 1)
	return float64(r.state>>17%math.MaxInt32) / math.MaxInt32
}

func mathRandom(m *Machine, args []Value) Value {
	fraction, low := m.random.fraction(), 1
	switch len(args) {
	case 0:
		return Number(fraction)
	case 1:
	case 2:
		low = m.intArg(args, 0)
	default:
		m.failf("wrong number of arguments")
	}
	high := m.intArg(args, len(args)-1)
	if low > high {
		m.failArgument(len(args)-1, "interval is empty")
	}
	return Number(math.Floor(fraction*float64(high-low+1)) + float64(low))
}
