package vm

import (
	"errors"
	"math"

	"github.com/tinylib/msgp/msgp"
)

func (m *Machine) openMessagePack() {
	m.DefineLibrary("cmsgpack", Library{
		"_NAME":    String("cmsgpack"),
		"_VERSION": String("lua-cmsgpack 0.4.0"),
		"pack":     Func(messagePack),
		"unpack":   pushing(func(m *Machine, args []Value) { m.unpackMessages(m.stringArg(args, 0), 0, 0) }),
		"unpack_one": pushing(func(m *Machine, args []Value) {
			offset := m.intArgOr(args, 1, 0)
			m.unpackMessages(m.stringArg(args, 0), 1, offset)
		}),
		"unpack_limit": pushing(func(m *Machine, args []Value) {
			limit, offset := m.intArg(args, 1), m.intArgOr(args, 2, 0)
			m.unpackMessages(m.stringArg(args, 0), limit, offset)
		}),
	})
}

func messagePack(m *Machine, args []Value) Value {
	if len(args) == 0 {
		m.failArgument(-1, "MessagePack pack needs input.")
	}
	b := builder{m: m}
	for _, v := range args {
		packValue(&b, v, 0)
	}
	return b.value()
}

func packValue(b *builder, v Value, depth int) {
	b.m.Poll()
	b.reserve(msgp.Float64Size) // no header is longer
	switch kind := v.Kind(); {
	case kind == KindBool:
		b.buf = msgp.AppendBool(b.buf, v.Truthy())
	case kind == KindNumber:
		b.buf = packNumber(b.buf, v.Float())
	case kind == KindString:
		b.reserve(msgp.StringPrefixSize + len(v.Str()))
		b.buf = msgp.AppendString(b.buf, v.Str())
	case kind == KindTable && depth < maxPackDepth:
		packTable(b, v, depth+1)
	default:
		b.buf = msgp.AppendNil(b.buf)
	}
}

func packNumber(buf []byte, n float64) []byte {
	switch whole := Truncate(n); {
	case float64(whole) == n && whole >= 0:
		return msgp.AppendUint64(buf, uint64(whole))
	case float64(whole) == n:
		return msgp.AppendInt64(buf, whole)
	case float64(float32(n)) == n:
		return msgp.AppendFloat32(buf, float32(n))
	}
	return msgp.AppendFloat64(buf, n)
}

// listShape returns a table's number of entries and its largest key, which is -1 unless all keys
// are whole and positive.
func listShape(t *Table) (count int, largest float64) {
	for key := range t.All {
		count++
		if n := key.Float(); !key.isNumber() || n < 1 || n != math.Floor(n) {
			largest = -1
		} else if largest >= 0 {
			largest = max(largest, n)
		}
	}
	return count, largest
}

func packTable(b *builder, v Value, depth int) {
	count, largest := listShape(v.Table())
	if largest == float64(count) {
		b.buf = msgp.AppendArrayHeader(b.buf, uint32(count))
		for i := range count {
			packValue(b, v.Table().At(i+1), depth)
		}
		return
	}
	b.buf = msgp.AppendMapHeader(b.buf, uint32(count))
	for key, value := range v.Table().All {
		packValue(b, key, depth)
		packValue(b, value, depth)
	}
}

// unpackMessages pushes every value, or with a limit or an offset, the offset of the rest and then the values.
func (m *Machine) unpackMessages(data string, limit, offset int) {
	if offset < 0 || limit < 0 {
		m.failf("Invalid request to unpack with offset of %d and limit of %d.", offset, len(data))
	}
	if offset > len(data) {
		m.failf("Start offset %d greater than input length %d.", offset, len(data))
	}
	u, all, base := unpacker{m, String(data[offset:]).Bytes()}, limit == 0 && offset == 0, m.top
	if !all {
		m.push(integer(-1))
	}
	for count := 0; len(u.rest) > 0 && (all || count < limit); count++ {
		if count == maxResults {
			m.failf("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		m.push(u.value(0))
	}
	if !all && len(u.rest) > 0 {
		m.stack[base] = integer(len(data) - len(u.rest))
	}
}

type unpacker struct {
	m    *Machine
	rest []byte
}

func readPacked[T any](u *unpacker, read func([]byte) (T, []byte, error)) T {
	item, rest, err := read(u.rest)
	if errors.Is(err, msgp.ErrShortBytes) {
		u.m.failf("Missing bytes in input.")
	}
	if err != nil {
		u.m.failf("Bad data format in input.")
	}
	u.rest = rest
	return item
}

func (u *unpacker) value(depth int) Value {
	m := u.m
	if m.Poll(); depth > maxUnpackDepth {
		m.failf("stack overflow (tables nested over %d deep)", maxUnpackDepth)
	}
	switch msgp.NextType(u.rest) {
	case msgp.NilType:
		u.rest = u.rest[1:]
		return Nil
	case msgp.BoolType:
		return Bool(readPacked(u, msgp.ReadBoolBytes))
	case msgp.IntType:
		return Number(float64(readPacked(u, msgp.ReadInt64Bytes)))
	case msgp.UintType:
		return Number(float64(int64(readPacked(u, msgp.ReadUint64Bytes)))) // wraps, as in cmsgpack
	case msgp.Float32Type:
		return Number(float64(readPacked(u, msgp.ReadFloat32Bytes)))
	case msgp.Float64Type:
		return Number(readPacked(u, msgp.ReadFloat64Bytes))
	case msgp.ArrayType:
		t := m.NewTable(0, 0)
		for i := range int(readPacked(u, msgp.ReadArrayHeaderBytes)) {
			m.setAt(t, i+1, u.value(depth+1))
		}
		return t.Value()
	case msgp.MapType:
		t := m.NewTable(0, 0)
		for range readPacked(u, msgp.ReadMapHeaderBytes) {
			m.RawSet(t, u.value(depth+1), u.value(depth+1))
		}
		return t.Value()
	}
	// All that is left is a string or a fault, since cmsgpack knows neither binaries nor extensions.
	return Borrow(readPacked(u, msgp.ReadStringZC))
}
