// Package algo holds each limiter as a pure function of state, limit, time and cost.
//
// Times are microseconds since the Unix epoch, and never go back. Arithmetic is in integers and exact;
// a reported time is rounded up to a microsecond and a reported amount down to a token.
//
// The caller must:
//   - keep arguments within the range in limits.go, and check Limit.RefillsInTime;
//   - pass as state only nil, or bytes that the same kind of limiter produced;
//   - store Outcome.State when Outcome.Changed is set and every limit of the call admits.
//
// States are written to disk, so their layouts are fixed. Integers in them are little-endian.
// A state never depends on its key's expiry, which users can change.
package algo

// Kind names a limiter. The values are part of stored state.
type Kind uint8

// The limiters.
const (
	Throttle Kind = iota + 1
	Window
	Bucket
	Leaky
	Acquire
	Sample
)

// String returns the kind's name in lower case.
func (k Kind) String() string {
	return [...]string{"", "throttle", "window", "bucket", "leaky", "acquire", "sample"}[k]
}

// Limit is a limiter and its thresholds.
type Limit struct {
	Kind    Kind
	Sliding bool  // Window: count any span of Period
	Size    int64 // the limit that replies show: max_burst+1, limit, capacity or queue+1
	Count   int64 // Throttle, Bucket, Leaky: tokens in each Period, at least 1
	Period  int64 // at least 1; for Acquire, a slot's ttl
	MaxWait int64 // Bucket: how far ahead a caller may reserve
	Chance  int64 // Sample: calls admitted out of Certain
	OwnCost int64 // in a Policy: what any positive cost is charged as, or 0
}

// Charge is what one call asks of a limit.
type Charge struct {
	// Cost is negative for a refund. It is 0 only for a Throttle's peek.
	Cost int64
	// Age is the time since the charge that a refund takes back was sent.
	Age int64
	// Peek answers Limited and RetryAfter as the charge would, and changes nothing.
	Peek bool
	// Force charges a Window or a Bucket even past its limit, with no wait.
	Force bool
	// Block refuses a call that would wait longer than MaxBlock.
	Block bool
}

// None is a Verdict's number that does not apply: the retry of an admitted call, or of one that can never fit.
const None = -1

// Verdict is a limiter's answer. Remaining and ResetAfter describe the state that the call leaves.
type Verdict struct {
	Limited    bool
	Limit      int64
	Remaining  int64
	RetryAfter int64
	ResetAfter int64
	Wait       int64
}

// Outcome is a Verdict and the change that goes with it. Reuse one, and State's memory is reused.
type Outcome struct {
	Verdict
	// Changed says that State and Expiry replace the key's.
	Changed bool
	// State is the new state.
	State []byte
	// Expiry is when the key is back to full. If that is not after now, delete the key.
	Expiry int64
}

// RefillsInTime reports whether an empty Throttle, Bucket or Leaky is full again within MaxRefill.
func (l *Limit) RefillsInTime() bool {
	return !mul(MaxRefill, l.Count).less(mul(l.Size, l.Period))
}

// CanWait reports whether the limit can admit a caller with a wait.
func (l *Limit) CanWait() bool {
	return l.Kind == Leaky && l.Size > 1 || l.MaxWait > 0
}

// Apply decides a call to a Throttle, Window, Bucket or Leaky whose key holds old.
func (l *Limit) Apply(c Charge, old []byte, now int64, out *Outcome) error {
	out.Changed, out.State = false, out.State[:0]
	if l.Kind == Window {
		return l.applyWindowKey(c, old, now, out)
	}
	return l.apply(c, old, now, out)
}

// apply sets out.Verdict. If the state changes, it also sets out.Changed and out.Expiry, and appends to out.State.
func (l *Limit) apply(c Charge, old []byte, now int64, out *Outcome) error {
	out.Verdict = Verdict{Limit: l.Size, RetryAfter: None}
	switch {
	case l.Kind == Bucket:
		return l.bucket(c, old, now, out)
	case l.Kind != Window:
		l.gcra(c, old, now, out)
		return nil
	case l.Sliding:
		return l.slidingWindow(c, old, now, out)
	default:
		return l.fixedWindow(c, old, now, out)
	}
}

// neverFits reports whether no amount of waiting would admit c.
func (l *Limit) neverFits(c Charge) bool {
	return c.Cost >= 0 && !c.Force && (c.Cost > l.Size || l.Size == 0)
}

// Sample decides a call to a Sample, given a uniform draw from [0, Certain).
func (l *Limit) Sample(draw int64) Verdict {
	return Verdict{Limited: draw >= l.Chance, Limit: None, Remaining: None, RetryAfter: None, ResetAfter: None}
}

// Millis rounds one of a Verdict's times up to milliseconds. None stays None.
func Millis(t int64) int64 { return roundUp(t, Millisecond) }

// Seconds rounds one of a Verdict's times up to seconds. None stays None.
func Seconds(t int64) int64 { return roundUp(t, Second) }

func roundUp(t, unit int64) int64 {
	if t < 0 {
		return None
	}
	return (t + unit - 1) / unit
}
