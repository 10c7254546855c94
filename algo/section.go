package algo

import "encoding/binary"

// identity is what a limit keeps its state by, in a key that holds the states of several.
type identity struct {
	kind            Kind
	sliding         bool
	period, ownCost int64
}

func (l *Limit) identity() identity { return identity{l.Kind, l.Sliding, l.Period, l.OwnCost} }

// Alike reports whether two limits would share their state, and so cannot be in one Policy.
func (l *Limit) Alike(other *Limit) bool { return l.identity() == other.identity() }

// section is one limit's part of a window key or of a policy's state. It is stored as a byte of kind*2 + sliding,
// the period and the own cost as uvarints, the body's length in 2 bytes, and the body. An empty body is a full limit.
type section struct {
	identity
	body []byte
}

func readSection(b []byte) (s section, rest []byte) {
	period, n := binary.Uvarint(b[1:])
	ownCost, m := binary.Uvarint(b[1+n:])
	s.identity = identity{Kind(b[0] >> 1), b[0]&1 == 1, int64(period), int64(ownCost)}
	b = b[1+n+m:]
	end := 2 + int(binary.LittleEndian.Uint16(b))
	s.body = b[2:end]
	return s, b[end:]
}

// expiry returns when the section's limit is back to full.
func (s *section) expiry() int64 {
	switch {
	case len(s.body) == 0:
		return 0
	case s.kind == Leaky:
		return readAmount(s.body).ceil()
	case s.sliding:
		r := readRing(s.body)
		return r.time(r.count-1) + s.period
	default: // a fixed window's state and a bucket's start with it
		return readInt(s.body)
	}
}

// sectionWriter builds a state of sections in out.State.
type sectionWriter struct {
	out     *Outcome
	now     int64
	changed bool
	expiry  int64

	start, bodyStart int // of the open section
}

// apply decides one limit into out.Verdict, and writes its section.
func (w *sectionWriter) apply(l *Limit, c Charge, body []byte) error {
	out, id := w.out, l.identity()
	w.open(id)
	out.Changed = false
	if err := l.apply(c, body, w.now, out); err != nil {
		return err
	}
	if out.Changed {
		w.changed = true
	} else {
		s := section{id, body}
		out.State, out.Expiry = append(out.State, body...), s.expiry()
	}
	w.close(l.Kind, out.Expiry)
	return nil
}

// keep writes a section as it is.
func (w *sectionWriter) keep(s section) {
	w.open(s.identity)
	w.out.State = append(w.out.State, s.body...)
	w.close(s.kind, s.expiry())
}

func (w *sectionWriter) open(id identity) {
	tag := byte(id.kind) << 1
	if id.sliding {
		tag |= 1
	}
	b := w.out.State
	w.start = len(b)
	b = binary.AppendUvarint(append(b, tag), uint64(id.period))
	b = append(binary.AppendUvarint(b, uint64(id.ownCost)), 0, 0)
	w.out.State, w.bodyStart = b, len(b)
}

func (w *sectionWriter) close(kind Kind, expiry int64) {
	b := w.out.State
	switch {
	case expiry > w.now:
		binary.LittleEndian.PutUint16(b[w.bodyStart-2:], uint16(len(b)-w.bodyStart))
		w.expiry = max(w.expiry, expiry)
	case kind == Window:
		w.out.State = b[:w.start]
	default: // a full bucket keeps its header, since it counts when an edit leaves buckets unmatched
		w.out.State = b[:w.bodyStart]
	}
}

func (w *sectionWriter) finish() {
	w.out.Changed, w.out.Expiry = w.changed, max(w.expiry, w.now)
}
