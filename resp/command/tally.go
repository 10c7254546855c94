package command

// Limiter names the command that made a decision.
type Limiter uint8

// The commands that decide.
const (
	Throttle Limiter = iota
	Window
	Bucket
	Leaky
	Acquire
	Sample
	All
	Check

	// Limiters is how many there are.
	Limiters = iota
)

func (l Limiter) String() string {
	return [Limiters]string{"throttle", "window", "bucket", "leaky", "acquire", "sample", "all", "check"}[l]
}

// Decision is one admission or refusal. Peeks and refunds are not decisions.
type Decision struct {
	Policy  string // for Check
	Key     []byte // only if Refused
	Limiter Limiter
	Refused bool
	Shadow  bool // under a SHADOW policy, where the caller was admitted even if Refused is set
}

// Tally is what a unit did that operators want counted. It counts only once the unit's replies
// are final, since a unit that was undone runs again.
type Tally struct {
	Decisions    []Decision
	ScriptErrors int
	Dropped      int // decisions past maxTallyDecisions

	keys []byte
}

const (
	maxTallyDecisions = 1 << 20
	maxTallyKeyBytes  = 256 // a longer key is counted by its start
)

// Add notes a decision, and copies what it keeps of the key.
func (t *Tally) Add(decision Decision) {
	if len(t.Decisions) == maxTallyDecisions {
		t.Dropped++
		return
	}
	key := decision.Key[:min(len(decision.Key), maxTallyKeyBytes)]
	decision.Key = nil
	if decision.Refused {
		t.keys = append(t.keys, key...)
		decision.Key = t.keys[len(t.keys)-len(key):]
	}
	t.Decisions = append(t.Decisions, decision)
}

// Reset empties the tally.
func (t *Tally) Reset() {
	if cap(t.Decisions) > 4*maxUnitCalls {
		*t = Tally{}
	}
	*t = Tally{Decisions: t.Decisions[:0], keys: t.keys[:0]}
}
