package vm

import (
	"fmt"
	"math"
	"math/bits"
)

func (m *Machine) openBit() {
	m.DefineLibrary("bit", Library{
		"tobit":   bitUnary(func(a uint32) uint32 { return a }),
		"bnot":    bitUnary(func(a uint32) uint32 { return ^a }),
		"bswap":   bitUnary(bits.ReverseBytes32),
		"band":    bitFold(func(a, b uint32) uint32 { return a & b }),
		"bor":     bitFold(func(a, b uint32) uint32 { return a | b }),
		"bxor":    bitFold(func(a, b uint32) uint32 { return a ^ b }),
		"lshift":  bitShift(func(a uint32, n int) uint32 { return a << n }),
		"rshift":  bitShift(func(a uint32, n int) uint32 { return a >> n }),
		"arshift": bitShift(func(a uint32, n int) uint32 { return uint32(int32(a) >> n) }),
		"rol":     bitShift(bits.RotateLeft32),
		"ror":     bitShift(func(a uint32, n int) uint32 { return bits.RotateLeft32(a, -n) }),
		"tohex":   Func(bitToHex),
	})
}

// bitsArg rounds a number to 32 bits. Adding 2^52 + 2^51 leaves them at the bottom of the float.
func (m *Machine) bitsArg(args []Value, i int) uint32 {
	return uint32(math.Float64bits(m.numberArg(args, i) + (1<<52 + 1<<51)))
}

func bitResult(b uint32) Value { return Number(float64(int32(b))) }

func bitUnary(f func(uint32) uint32) Value {
	return Func(func(m *Machine, args []Value) Value { return bitResult(f(m.bitsArg(args, 0))) })
}

func bitFold(f func(a, b uint32) uint32) Value {
	return Func(func(m *Machine, args []Value) Value {
		result := m.bitsArg(args, 0)
		for i := len(args) - 1; i > 0; i-- {
			result = f(result, m.bitsArg(args, i))
		}
		return bitResult(result)
	})
}

func bitShift(f func(a uint32, n int) uint32) Value {
	return Func(func(m *Machine, args []Value) Value {
		return bitResult(f(m.bitsArg(args, 0), int(m.bitsArg(args, 1)&31)))
	})
}

func bitToHex(m *Machine, args []Value) Value {
	b, digits, format := m.bitsArg(args, 0), 8, "%08x"
	if len(args) > 1 {
		digits = int(int32(m.bitsArg(args, 1)))
	}
	if digits < 0 {
		digits, format = -digits, "%08X"
	}
	return m.NewString(fmt.Appendf(nil, format, b)[8-min(digits, 8):])
}
