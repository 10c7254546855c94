package replica

import (
	"encoding/binary"
	"math"
	"time"

	"sluice/internal/codec"
	"sluice/resp"
	"sluice/resp/command"
	"sluice/store"
)

// Verdict is what became of a unit.
type Verdict uint8

// Submit returns any of these. A ticket's Done gets Answered, NotRun or Unknown.
const (
	Answered Verdict = iota // its replies are final
	Waiting                 // it ran, and Done will be called
	NotRun                  // it has no effect, and can be submitted again, here or elsewhere
	Unknown                 // it may or may not have taken effect
)

// UnitID names a forwarded unit: a process that is running, and that process's count.
type UnitID struct{ Boot, Number uint64 }

func (id UnitID) key(buffer *[16]byte) []byte {
	binary.LittleEndian.PutUint64(buffer[:], id.Boot)
	binary.LittleEndian.PutUint64(buffer[8:], id.Number)
	return buffer[:]
}

// Ticket is a unit's passage through the machine.
type Ticket struct {
	Unit *command.Unit
	// Deadline is the uptime at which a unit whose batch has an unknown fate is given up.
	Deadline int64
	// Done is called once after Waiting, on another goroutine. It must not block.
	Done func(Verdict)

	// For a unit that has been forwarded.
	ID        UnitID
	Resent    bool   // an earlier copy may have run
	FirstSent int64  // a cluster time no later than the first copy
	Epoch     uint64 // if not 0, the only one in which it may run

	// Ran is how many of the unit's calls are answered.
	Ran int

	wrote                 bool
	replyStart, holdStart int
	key                   [16]byte
}

// Stored reports whether the answer is kept until the unit's node acknowledges it.
func (t *Ticket) Stored() bool { return t.wrote && t.ID.Number != 0 }

// Submit runs a unit, if this node leads and has room for it. With NotRun it returns a channel that
// is closed when another try may succeed. The unit's calls are not used after it returns.
func (m *Machine) Submit(t *Ticket) (Verdict, <-chan struct{}) {
	t.Ran, t.wrote, t.replyStart, t.holdStart = 0, false, len(t.Unit.Out.Buf), len(t.Unit.Out.Holds)
	m.mu.Lock()
	defer m.mu.Unlock()
	l := m.lead
	if l == nil || t.Epoch != 0 && t.Epoch != l.Number || m.pauses > 0 || m.full() {
		return NotRun, m.changed.Next()
	}
	started := m.config.Uptime.Uptime()
	m.store.SetTime(l.clock.Now(started))

	basis := command.AnyState
	if !t.Resent || !m.recall(t) {
		if t.Resent && m.store.Now() >= t.FirstSent+storedReplyMicros {
			return Unknown, nil // its stored replies, if it had any, may have expired
		}
		basis = m.run(t, started)
	}
	if basis == command.NoState {
		return Answered, nil
	}
	finished := m.config.Uptime.Uptime()
	if age, lease := finished-l.committedSealedAt, m.config.Lease.Microseconds(); basis == command.SettledRefusals && age < lease {
		if age > lease/2 && l.pending == nil {
			l.want() // renews the lease before it runs out
		}
		return Answered, nil
	}
	l.open.runMicros += finished - started
	l.open.tickets = append(l.open.tickets, t)
	l.want()
	m.noteArrival()
	return Waiting, nil
}

// full also holds while a slow batch commits, or its replies would wait out the next slow script.
func (m *Machine) full() bool {
	b, pending := m.lead.open, m.lead.pending
	return len(b.tickets) >= maxBatchUnits || m.store.OpenBytes()+len(b.messages) >= maxBatchBytes ||
		b.runMicros >= maxBatchRunMicros || pending != nil && pending.runMicros >= maxBatchRunMicros
}

func (m *Machine) run(t *Ticket, started int64) (basis command.Basis) {
	writes, messages := m.store.Writes(), len(m.lead.open.messages)
	t.Ran, basis = m.executor.Run(m.store, t.Unit, m.config.Uptime.At(started))
	if t.wrote = m.store.Writes() != writes || len(m.lead.open.messages) != messages; !t.wrote {
		return basis
	}
	if t.Stored() {
		// The answer is encoded behind the replies for a moment, to save a buffer.
		out, end := t.Unit.Out, len(t.Unit.Out.Buf)
		encoded := t.AppendAnswer(out.Buf)
		item := m.store.Find(store.Replies, t.ID.key(&t.key))
		item.Put(store.String, encoded[end:], m.store.Now()+storedReplyMicros)
		out.Buf = encoded[:end]
	}
	return command.AnyState
}

// recall answers a unit that has run before from its stored replies.
func (m *Machine) recall(t *Ticket) bool {
	item := m.store.Find(store.Replies, t.ID.key(&t.key))
	if !item.Exists() {
		return false
	}
	t.Unit.Tally.Reset()
	t.wrote = true
	return t.ReadAnswer(item.Value) == nil
}

// Acknowledge drops the stored replies of units that their node will not send again.
func (m *Machine) Acknowledge(epoch, boot uint64, numbers []uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.leads(epoch) || m.pauses > 0 {
		return // they expire instead
	}
	var key [16]byte
	for _, number := range numbers {
		item := m.store.Find(store.Replies, UnitID{boot, number}.key(&key))
		item.Delete()
	}
}

// AppendAnswer encodes what the unit wrote to its Out. The encoding is part of the data format.
func (t *Ticket) AppendAnswer(dst []byte) []byte {
	replies, holds := t.Unit.Out.Buf[t.replyStart:], t.Unit.Out.Holds[t.holdStart:]
	dst = codec.AppendCount(codec.AppendBytes(codec.AppendCount(dst, t.Ran), replies), len(holds))
	for _, hold := range holds {
		dst = codec.AppendUint(codec.AppendCount(codec.AppendCount(dst, hold.Offset-t.replyStart), hold.Length), uint64(hold.Wait))
	}
	return dst
}

// ReadAnswer adds what AppendAnswer encoded to the unit's Out, and sets Ran.
func (t *Ticket) ReadAnswer(answer []byte) error {
	in, out := codec.NewReader(answer), t.Unit.Out
	t.replyStart, t.holdStart = len(out.Buf), len(out.Holds)
	t.Ran = in.Count(len(t.Unit.Calls))
	replies := in.Bytes()
	out.Raw(replies)
	for range in.Items() {
		offset := in.Count(len(replies))
		out.Holds = append(out.Holds, resp.Hold{
			Offset: t.replyStart + offset, Length: in.Count(len(replies) - offset), Wait: time.Duration(in.Count(math.MaxInt)),
		})
	}
	if t.Ran == 0 {
		in.Fail()
	}
	if in.Err() != nil {
		t.retract()
	}
	return in.Err()
}

// retract takes back replies that did not become final.
func (t *Ticket) retract() {
	out := t.Unit.Out
	t.Ran, out.Buf, out.Holds = 0, out.Buf[:t.replyStart], out.Holds[:t.holdStart]
}

// settlements are verdicts reached under the lock, to be announced outside it.
type settlements struct{ answered, notRun, unknown []*Ticket }

// take moves the matching tickets out of a batch.
func (s *settlements) take(b *batch, verdict Verdict, matches func(*Ticket) bool) {
	list := &s.answered
	switch verdict {
	case NotRun:
		list = &s.notRun
	case Unknown:
		list = &s.unknown
	}
	kept := b.tickets[:0]
	for _, t := range b.tickets {
		if matches(t) {
			*list = append(*list, t)
		} else {
			kept = append(kept, t)
		}
	}
	b.tickets = kept
}

func (s *settlements) announce() {
	for _, t := range s.answered {
		t.Done(Answered)
	}
	for _, t := range s.notRun {
		t.retract()
		t.Done(NotRun)
	}
	for _, t := range s.unknown {
		t.retract()
		t.Done(Unknown)
	}
}
