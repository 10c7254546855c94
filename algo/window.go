package algo

import "math"

// applyWindowKey decides a Window on a key of its own, which has a section for each period and mode in use.
func (l *Limit) applyWindowKey(c Charge, old []byte, now int64, out *Outcome) error {
	w := sectionWriter{out: out, now: now}
	id, found, others := l.identity(), false, 0
	for len(old) > 0 {
		var s section
		s, old = readSection(old)
		if s.identity == id {
			found = true
			if err := w.apply(l, c, s.body); err != nil {
				return err
			}
		} else if s.expiry() > now {
			others++
			w.keep(s)
		}
	}
	if !found {
		if err := w.apply(l, c, nil); err != nil {
			return err
		}
		if w.changed && others >= MaxWindows {
			return ErrTooManyWindows
		}
	}
	w.finish()
	return nil
}

// fixedWindow decides a window aligned to the Unix epoch. The state is the window's end and its count, 8 bytes each.
func (l *Limit) fixedWindow(c Charge, old []byte, now int64, out *Outcome) error {
	var end, used int64
	if len(old) > 0 && readInt(old) > now {
		end, used = readInt(old), readInt(old[8:])
	} else {
		end = now - now%l.Period + l.Period
	}
	after := used
	switch {
	case c.Cost < 0:
		if now-c.Age >= end-l.Period {
			after = max(used+c.Cost, 0)
		}
	case l.neverFits(c):
		out.Limited = true
	case !c.Force && used > l.Size-c.Cost:
		out.Limited, out.RetryAfter = true, end-now
	case c.Peek:
	case used > math.MaxInt64-c.Cost:
		return ErrTooMuchDebt
	default:
		after += c.Cost
	}
	out.Remaining = max(l.Size-after, 0)
	if after > 0 {
		out.ResetAfter = end - now
	}
	if after != used {
		out.Changed, out.Expiry = true, now+out.ResetAfter
		out.State = appendInt(appendInt(out.State, end), after)
	}
	return nil
}
