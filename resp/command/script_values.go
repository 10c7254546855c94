package command

import (
	"strings"

	"sluice/lua/vm"
	"sluice/resp"
)

// wrapInTable returns {name = value}, which is how Lua holds the replies that it has no type for.
func wrapInTable(m *vm.Machine, name string, value vm.Value) vm.Value {
	t := m.NewTable(0, 1)
	m.SetField(t, name, value)
	return t.Value()
}

// readValue turns a command's reply into a Lua value, and returns what follows the reply.
func readValue(m *vm.Machine, encoded []byte, resp3 bool) (vm.Value, []byte) {
	element, rest, _ := resp.ReadElement(encoded) // a handler wrote it
	switch element.Kind {
	case resp.KindBulk:
		return m.NewString(element.Text), rest
	case resp.KindInt:
		return vm.Number(float64(element.Int)), rest
	case resp.KindStatus:
		return wrapInTable(m, "ok", m.NewString(element.Text)), rest
	case resp.KindArray, resp.KindPush:
		t := m.NewTable(element.Members(), 0)
		for i := range t.List() {
			t.List()[i], rest = readValue(m, rest, resp3)
		}
		return t.Value(), rest
	case resp.KindNull:
		if resp3 {
			return vm.Nil, rest
		}
		return vm.False, rest
	case resp.KindMap, resp.KindSet:
		return readUnordered(m, element, rest)
	default:
		return rareValue(m, element), rest
	}
}

func readUnordered(m *vm.Machine, header resp.Element, rest []byte) (vm.Value, []byte) {
	t, name := m.NewTable(0, 0), "set"
	if header.Kind == resp.KindMap {
		name = "map"
	}
	for range header.Int {
		var key vm.Value
		value := vm.True
		if key, rest = readValue(m, rest, true); header.Kind == resp.KindMap {
			value, rest = readValue(m, rest, true)
		}
		m.RawSet(t, key, value)
	}
	return wrapInTable(m, name, t.Value()), rest
}

func rareValue(m *vm.Machine, element resp.Element) vm.Value {
	text := m.NewString(element.Text)
	switch element.Kind {
	case resp.KindBool:
		return vm.Bool(element.Int != 0)
	case resp.KindDouble:
		n, _ := text.ToNumber()
		return wrapInTable(m, "double", vm.Number(n))
	case resp.KindBigNumber:
		return wrapInTable(m, "big_number", text)
	case resp.KindVerbatim:
		format, content, _ := strings.Cut(text.Str(), ":")
		verbatim := wrapInTable(m, "string", vm.String(content))
		m.SetField(verbatim.Table(), "format", vm.String(format))
		return wrapInTable(m, "verbatim_string", verbatim)
	default:
		failure := wrapInTable(m, "err", text)
		m.SetField(failure.Table(), "ignore_error_stats_update", vm.True)
		return failure
	}
}

// writeValue writes a Lua value as the script's reply, or as a part of it.
func (s *scriptState) writeValue(v vm.Value, depth int) {
	if len(s.out.Buf) > maxScriptBufferBytes {
		s.checkReplyRoom(0)
	}
	switch kind := v.Kind(); {
	case kind == vm.KindNumber:
		s.out.Int(vm.Truncate(v.Float()))
	case kind == vm.KindString:
		s.checkReplyRoom(len(v.Str()))
		s.out.BulkString(v.Str())
	case kind == vm.KindTable:
		s.writeTable(v.Table(), depth+1)
	case kind == vm.KindBool && s.replies.RESP3:
		s.out.Bool(v.Truthy())
	case v == vm.True:
		s.out.Int(1)
	default:
		s.out.Null()
	}
}

func (s *scriptState) checkReplyRoom(bytes int) {
	if s.machine.Poll(); len(s.out.Buf)-s.replyStart+bytes > MaxReplyBytes {
		throwError(s.machine, errReplyTooLarge)
	}
	s.growReply(bytes)
}

// growReply makes room in a large reply for a value of this length, which append would do by many long copies.
func (s *scriptState) growReply(bytes int) {
	const framing = 64
	buf := s.out.Buf
	if need := len(buf) + bytes + framing; need > cap(buf) && need > maxScriptBufferBytes {
		size := max(need+maxScriptBufferBytes, min(2*len(buf), s.replyStart+MaxReplyBytes+maxScriptBufferBytes))
		s.out.Buf = append(vm.Allocate[byte](size)[:0], buf...)
	}
}

func (s *scriptState) writeTable(t *vm.Table, depth int) {
	if s.checkReplyRoom(0); depth > maxScriptReplyDepth {
		throwError(s.machine, "ERR reached lua stack limit: the reply is nested over 1000 deep")
	}
	if t.HasFields() && s.writeWrapped(t, depth) {
		return
	}
	length := 0
	for t.At(length+1) != vm.Nil {
		length++
	}
	s.out.Array(length)
	for i := range length {
		s.writeValue(t.At(i+1), depth)
	}
}

// writeWrapped writes a table that stands for another type of reply, and reports whether it was one.
func (s *scriptState) writeWrapped(t *vm.Table, depth int) bool {
	var field vm.Value
	has := func(name string, kind vm.Kind) bool {
		field = t.Field(name)
		return field.Kind() == kind
	}
	switch {
	case has("err", vm.KindString):
		s.out.Error(strings.TrimRight(clipScriptError(field.Str()), "\r\n"))
	case has("ok", vm.KindString):
		s.out.Status(clipScriptError(field.Str()))
	case has("double", vm.KindNumber):
		s.out.Double(field.Float())
	case has("big_number", vm.KindString):
		s.checkReplyRoom(len(field.Str()))
		s.out.BigNumber([]byte(strings.NewReplacer("\r", " ", "\n", " ").Replace(field.Str())))
	case has("verbatim_string", vm.KindTable) && s.writeVerbatim(field.Table()):
	case has("map", vm.KindTable):
		s.out.Map(tableEntries(field.Table()))
		for key, value := range field.Table().All {
			s.writeValue(key, depth)
			s.writeValue(value, depth)
		}
	case has("set", vm.KindTable):
		s.out.Set(tableEntries(field.Table()))
		for key := range field.Table().All {
			s.writeValue(key, depth)
		}
	default:
		return false
	}
	return true
}

func (s *scriptState) writeVerbatim(t *vm.Table) bool {
	format, text := t.Field("format"), t.Field("string")
	if format.Kind() != vm.KindString || text.Kind() != vm.KindString {
		return false
	}
	s.checkReplyRoom(len(text.Str()))
	s.out.Verbatim(clipScriptError(format.Str()), text.Bytes())
	return true
}

func tableEntries(t *vm.Table) (count int) {
	for range t.All {
		count++
	}
	return count
}
