package algo

import "math"

// Tally finds the deciding limit of a call that has several. The zero value has seen none.
//
// That is the refusing limit with the longest retry in milliseconds, else the one with least remaining, and the first
// of equals. A Sample decides only if nothing else refuses and it does, or if there are only Samples.
type Tally struct {
	deciding Verdict
	position int
	rank     rank
	wait     int64
}

// rank orders verdicts: the higher class decides, and then the higher score.
type rank struct {
	class int
	score int64
}

func rankOf(kind Kind, v *Verdict) rank {
	switch {
	case kind == Sample && v.Limited:
		return rank{class: 3}
	case kind == Sample:
		return rank{class: 1}
	case !v.Limited:
		return rank{2, -v.Remaining}
	case v.RetryAfter == None:
		return rank{4, math.MaxInt64}
	default:
		return rank{4, Millis(v.RetryAfter)}
	}
}

// Add takes the verdict of the limit at a position, counted from 1. The order of calls does not matter.
func (t *Tally) Add(position int, kind Kind, v *Verdict) {
	t.wait = max(t.wait, v.Wait)
	r := rankOf(kind, v)
	if r.class > t.rank.class || r.class == t.rank.class && r.score > t.rank.score || r == t.rank && position < t.position {
		t.deciding, t.position, t.rank = *v, position, r
	}
}

// Wait returns the wait of the limit that has one.
func (t *Tally) Wait() int64 { return t.wait }

// Result returns the call's verdict and the deciding limit's position.
func (t *Tally) Result() (Verdict, int) {
	if t.position == 0 {
		return Verdict{Limit: None, Remaining: None, RetryAfter: None, ResetAfter: None}, 1
	}
	v := t.deciding
	if !v.Limited {
		v.Wait = t.wait
	}
	return v, t.position
}

// Policy is a list of limits whose states, for one caller, share a key.
type Policy struct {
	// Limits are Windows, Buckets, Leakys and Samples: at most MaxLimits, no two Alike, and at most one that CanWait.
	Limits []Limit
	// Shadow says that callers are told to go ahead whatever Check decides.
	Shadow bool
}

// InPolicy returns what a policy's call asks of this limit, or false if the call does not reach it.
func (l *Limit) InPolicy(c Charge) (Charge, bool) {
	if settles := l.OwnCost == 0 && (l.Kind == Window || l.Kind == Bucket); settles {
		return c, true
	}
	if c.Cost < 0 || c.Force && !c.Peek {
		return c, false
	}
	if l.OwnCost > 0 {
		c.Cost = l.OwnCost
	}
	c.Force = false
	return c, true
}

// Check decides a call for the caller whose key holds old, as enforcement would, and returns the deciding limit's
// position. draw gives each Sample a uniform draw from [0, Certain).
//
// The new state has a section for each limit of the policy as it is now, and no other.
func (p *Policy) Check(c Charge, old []byte, now int64, draw func() int64, out *Outcome) (position int, err error) {
	out.State = out.State[:0]
	w := sectionWriter{out: out, now: now}
	var tally Tally
	rest := old
	for i := range p.Limits {
		l := &p.Limits[i]
		charge, reached := l.InPolicy(c)
		if l.Kind == Sample {
			if reached {
				v := l.Sample(draw())
				tally.Add(i+1, Sample, &v)
			}
			continue
		}
		var body []byte
		body, rest = p.stateOf(l, old, rest)
		if !reached {
			w.keep(section{l.identity(), body})
			continue
		}
		if err := w.apply(l, charge, body); err != nil {
			return 0, err
		}
		tally.Add(i+1, l.Kind, &out.Verdict)
	}
	w.finish()
	out.Verdict, position = tally.Result()
	out.Changed = out.Changed && !out.Limited
	return position, nil
}

// stateOf finds l's state in old. Unless the policy was edited it is at the start of next, and the following limit's comes after it.
func (p *Policy) stateOf(l *Limit, old, next []byte) (body, rest []byte) {
	id := l.identity()
	for _, b := range [...][]byte{next, old} {
		for len(b) > 0 {
			var s section
			if s, b = readSection(b); s.identity == id {
				return s.body, b
			}
		}
	}
	if l.Kind == Window || len(old) == 0 {
		return nil, next
	}
	return p.inheritance(l.Kind, old), next
}

// inheritance returns the state of the one bucket of a kind in old that the policy no longer has, provided
// that the policy has just one of that kind which old lacks.
func (p *Policy) inheritance(kind Kind, old []byte) []byte {
	var body []byte
	unmatchedOld, unmatchedNew := 0, 0
	for i := range p.Limits {
		if p.Limits[i].Kind == kind {
			unmatchedNew++
		}
	}
	for len(old) > 0 {
		var s section
		if s, old = readSection(old); s.kind != kind {
			continue
		}
		if p.has(s.identity) {
			unmatchedNew--
		} else {
			body = s.body
			unmatchedOld++
		}
	}
	if unmatchedOld != 1 || unmatchedNew != 1 {
		return nil
	}
	return body
}

func (p *Policy) has(id identity) bool {
	for i := range p.Limits {
		if p.Limits[i].identity() == id {
			return true
		}
	}
	return false
}
