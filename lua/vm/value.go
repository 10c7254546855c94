package vm

import (
	"fmt"
	"math"
	"unsafe"
)

// Kind is the type of a Lua value.
type Kind uint8

// The kinds. The only userdata is cjson.null.
const (
	KindNil Kind = iota
	KindBool
	KindNumber
	KindString
	KindTable
	KindFunction
	KindThread
	KindUserdata
)

var kindNames = [...]string{"nil", "boolean", "number", "string", "table", "function", "thread", "userdata"}

// String returns the name that Lua's type function gives.
func (k Kind) String() string { return kindNames[k] }

// Value is a Lua value in two words, so that it travels in registers and needs no allocation.
// The zero Value is nil. A number has numberTag as its pointer and its float as its bits. Nil,
// false and true are the bits 0, 1 and 2. Any other value has its kind in the top byte, and a
// string has its length below that.
type Value struct {
	ptr  unsafe.Pointer
	bits uint64
}

const kindShift = 56

var numberTag byte

// Nil, False and True are the values of those names.
var (
	Nil   = Value{}
	False = Value{bits: 1}
	True  = Value{bits: 2}

	jsonNull = reference(KindUserdata, nil)
)

func reference(kind Kind, ptr unsafe.Pointer) Value { return Value{ptr, uint64(kind) << kindShift} }

// Bool returns b as a Lua value.
func Bool(b bool) Value {
	if b {
		return Value{bits: 2}
	}
	return Value{bits: 1}
}

// Number returns n as a Lua value.
func Number(n float64) Value { return Value{unsafe.Pointer(&numberTag), math.Float64bits(n)} }

func integer(n int) Value { return Number(float64(n)) }

// String returns s as a Lua value.
func String(s string) Value {
	return Value{unsafe.Pointer(unsafe.StringData(s)), uint64(KindString)<<kindShift | uint64(len(s))}
}

// Borrow returns a Lua string that shares the memory of b, which must not change during the run.
func Borrow(b []byte) Value { return String(unsafe.String(unsafe.SliceData(b), len(b))) }

// Kind returns the value's type.
func (v Value) Kind() Kind {
	switch {
	case v.isNumber():
		return KindNumber
	case v.bits-1 < 2:
		return KindBool
	}
	return Kind(v.bits >> kindShift)
}

func (v Value) isNil() bool    { return v.bits == 0 && v.ptr == nil }
func (v Value) isNumber() bool { return v.ptr == unsafe.Pointer(&numberTag) }

// is tests for any kind but nil, boolean and number.
func (v Value) is(kind Kind) bool { return v.bits>>kindShift == uint64(kind) && !v.isNumber() }

// IsText reports whether v may stand where a string is wanted.
func (v Value) IsText() bool { return v.isNumber() || v.is(KindString) }

// Truthy reports whether v is neither nil nor false.
func (v Value) Truthy() bool { return v.ptr != nil || v.bits > 1 }

// Float returns the number that v must be.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Str returns the string that v must be. It is valid until the machine is reset.
func (v Value) Str() string { return unsafe.String((*byte)(v.ptr), v.bits&(1<<kindShift-1)) }

// Bytes is Str as a slice, which must not be written to.
func (v Value) Bytes() []byte { return unsafe.Slice((*byte)(v.ptr), v.bits&(1<<kindShift-1)) }

// Table returns the table that v must be.
func (v Value) Table() *Table { return (*Table)(v.ptr) }

func (v Value) function() *function   { return (*function)(v.ptr) }
func (v Value) coroutine() *coroutine { return (*coroutine)(v.ptr) }

// ToNumber returns a number, or the number that a string spells.
func (v Value) ToNumber() (float64, bool) {
	if v.isNumber() {
		return v.Float(), true
	}
	if v.is(KindString) {
		return parseNumber(v.Str())
	}
	return 0, false
}

// String is Lua's tostring without metamethods.
func (v Value) String() string {
	switch v.Kind() {
	case KindNil:
		return "nil"
	case KindBool:
		return fmt.Sprint(v.Truthy())
	case KindNumber:
		return string(appendNumber(nil, v.Float(), numberDigits))
	case KindString:
		return v.Str()
	case KindUserdata:
		return "userdata: (nil)"
	}
	return fmt.Sprintf("%s: %p", v.Kind(), v.ptr)
}

func rawEqual(a, b Value) bool {
	if a.isNumber() {
		return b.isNumber() && a.Float() == b.Float()
	}
	return a.bits == b.bits && (a.ptr == b.ptr || a.is(KindString) && !b.isNumber() && a.Str() == b.Str())
}
