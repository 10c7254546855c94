package command

import (
	"sluice/internal/codec"
	"sluice/resp"
	"sluice/store"
)

// A call is encoded as one of these, its database, and then its words, its reply or its transaction.
const (
	encodedCommand = iota
	encodedReply
	encodedTransaction
)

// AppendTo encodes the unit for another node. Commands travel by name, so versions may differ.
func (u *Unit) AppendTo(dst []byte) []byte {
	return appendCalls(codec.AppendBool(dst, u.Out.RESP3), u.Calls)
}

func appendCalls(dst []byte, calls []Call) []byte {
	dst = codec.AppendCount(dst, len(calls))
	for i := range calls {
		switch call := &calls[i]; {
		case call.Spec == nil:
			dst = codec.AppendBytes(append(dst, encodedReply, 0), call.Reply)
		case call.Transaction == nil:
			dst = appendWords(append(dst, encodedCommand, byte(call.DB)), call.Args)
		default:
			dst = codec.AppendCount(append(dst, encodedTransaction, byte(call.DB)), len(call.Transaction.Watches))
			for _, watch := range call.Transaction.Watches {
				dst = appendWords(codec.AppendBytes(append(dst, byte(watch.DB)), watch.Mark), watch.Keys)
			}
			dst = appendCalls(dst, call.Transaction.Calls)
		}
	}
	return dst
}

func appendWords(dst []byte, words [][]byte) []byte {
	dst = codec.AppendCount(dst, len(words))
	for _, word := range words {
		dst = codec.AppendBytes(dst, word)
	}
	return dst
}

// UnitDecoder reads units that AppendTo wrote, reusing its memory from one to the next.
type UnitDecoder struct {
	in    codec.Reader
	words [][]byte
}

// Decode fills in a unit whose Out is set. The unit shares data's memory and the decoder's.
func (d *UnitDecoder) Decode(data []byte, unit *Unit) error {
	d.in, d.words = codec.NewReader(data), d.words[:0]
	unit.Out.RESP3 = d.in.Bool()
	if unit.Calls = d.calls(unit.Calls[:0], true); len(unit.Calls) == 0 {
		d.in.Fail()
	}
	return d.in.Err()
}

func (d *UnitDecoder) calls(calls []Call, topLevel bool) []Call {
	for n := d.in.Items(); n > 0 && d.in.Err() == nil; n-- {
		form, call := d.in.Byte(), Call{DB: d.database()}
		switch {
		case form == encodedReply:
			call.Reply = d.in.Bytes()
		case form == encodedCommand:
			d.resolve(&call, d.readWords())
		case form == encodedTransaction && topLevel:
			call.Spec, call.Transaction = execSpec, &Transaction{}
			for n := d.in.Items(); n > 0 && d.in.Err() == nil; n-- {
				watch := Watch{DB: d.database(), Mark: d.in.Bytes(), Keys: d.readWords()}
				call.Transaction.Watches = append(call.Transaction.Watches, watch)
			}
			call.Transaction.Calls = d.calls(nil, false)
		default:
			d.in.Fail()
		}
		calls = append(calls, call)
	}
	return calls
}

func (d *UnitDecoder) database() store.Space { return store.Space(d.in.Count(store.Databases - 1)) }

func (d *UnitDecoder) readWords() [][]byte {
	start := len(d.words)
	for range d.in.Items() {
		d.words = append(d.words, d.in.Bytes())
	}
	return d.words[start:len(d.words):len(d.words)]
}

func (d *UnitDecoder) resolve(call *Call, args resp.Command) {
	if len(args) == 0 {
		d.in.Fail()
		return
	}
	spec, problem := Resolve(args)
	switch {
	case spec == nil:
		call.Reply = encodeError(problem)
	case spec.Is(Local):
		d.in.Fail()
	default:
		call.Spec, call.Args = spec, args
	}
}
