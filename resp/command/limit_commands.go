package command

import (
	"math/rand/v2"
	"strings"

	"sluice/algo"
	"sluice/resp"
	"sluice/store"
)

// None of these commands is marked Grows: they ask for room only once they would write, so refusals and peeks work at the memory limit.
var limiterSpecs = [Limiters]*Spec{
	Throttle: {Arity: -5, Flags: Write, Keys: firstKey, Summary: "Limits a rate with a burst, by GCRA, as redis-cell does."},
	Window:   {Arity: -4, Flags: Write, Keys: firstKey, Summary: "Limits the calls in each fixed or sliding window."},
	Bucket:   {Arity: -5, Flags: Write, Keys: firstKey, Summary: "Takes or reserves tokens from a bucket that refills."},
	Leaky:    {Arity: -5, Flags: Write, Keys: firstKey, Summary: "Queues callers and lets them go evenly spaced."},
	Acquire:  {Arity: -5, Flags: Write, Keys: firstKey, Summary: "Takes or renews one of a limited number of slots."},
	Sample:   {Arity: 3, Flags: Stateless, Keys: firstKey, Summary: "Admits a percentage of calls at random."},
	All: {
		Arity: -4, Flags: Write, Keys: Keys{First: 2, Last: 2, Step: 1, Find: keysOfAll, Guess: guessKeysOfAll},
		Syntax: syntaxOf(allUsage), Summary: "Charges several limits, all or none.",
	},
	Check: {Arity: -3, Flags: Write, Syntax: syntaxOf(checkUsage), Summary: "Applies a stored policy to a caller."},
}

func init() {
	for limiter := range Limiter(Limiters) {
		spec := limiterSpecs[limiter]
		spec.Name, spec.Run = "cl."+limiter.String(), func(c *Context) { c.limit(limiter) }
		if spec.Syntax == "" {
			spec.Syntax = syntaxOf(limitForms[kindOfLimiter[limiter]])
		}
		register("limiter", spec)
	}
	register("limiter", &Spec{
		Name: "cl.release", Arity: 3, Flags: Write, Keys: firstKey, Run: releaseSlot,
		Syntax: syntaxOf(releaseUsage), Summary: "Frees a holder's slot.",
	})
}

func syntaxOf(usage string) string {
	_, syntax, _ := strings.Cut(usage, " ")
	return syntax
}

// LimiterOf tells which limiter a command is, if it is one that LimitCall parses.
func LimiterOf(spec *Spec) (Limiter, bool) {
	for limiter, candidate := range limiterSpecs {
		if candidate == spec {
			return Limiter(limiter), true
		}
	}
	return 0, false
}

// keysOfAll finds the keys of a CL.ALL, as far as it can be read.
func keysOfAll(args resp.Command) []int {
	var call LimitCall
	_ = call.parseAll(args[1:], false) // running the command reports the fault
	var positions []int
	for i := range call.Limits {
		if at := len(args) - call.Limits[i].wordsFromKey; at < len(args) {
			positions = append(positions, at)
		}
	}
	return positions
}

func guessKeysOfAll(args resp.Command, positions []int) []int {
	for at := 2; at < len(args); at++ {
		if at == 2 || is(args[at-2], "and") {
			positions = append(positions, at)
		}
	}
	return positions
}

// Draw returns what a Sample decides by.
func Draw() int64 { return rand.Int64N(algo.Certain) }

var storedKinds = [...]store.Kind{
	algo.Throttle: store.Throttle, algo.Window: store.Window, algo.Bucket: store.Bucket, algo.Leaky: store.Leaky, algo.Acquire: store.Holders,
}

// limit runs a command that LimitCall parses. The functions below that return false have replied with an error.
func (c *Context) limit(limiter Limiter) {
	state := &c.Executor.limits
	call := &state.call
	if err := call.Parse(limiter, c.Args[1:], !c.Nested); err != nil {
		c.Out.Error(err.Error())
		return
	}
	switch limiter {
	case All:
		c.limitAll(state)
	case Check:
		c.checkPolicy(state)
	default:
		if l, p := &call.Limits[0], &state.pending[0]; c.decideLimit(l, p, 0) && c.hasRoomFor(p) {
			p.charge(l)
			call.Reply(c.Out, c.Tally, p.Verdict, 1)
		}
	}
}

func (c *Context) limitAll(state *limitState) {
	limits, pending := state.call.Limits, &state.pending
	var tally algo.Tally
	for _, slots := range [...]bool{false, true} { // slots go last, since their ttl starts when the wait ends
		for i := range limits {
			if l := &limits[i]; slots == (l.Kind == algo.Acquire) {
				if !c.decideLimit(l, &pending[i], tally.Wait()) {
					return
				}
				tally.Add(i+1, l.Kind, &pending[i].Verdict)
			}
		}
	}
	verdict, position := tally.Result()
	if !verdict.Limited {
		for i := range limits {
			if !c.hasRoomFor(&pending[i]) {
				return
			}
		}
		for i := range limits {
			pending[i].charge(&limits[i])
		}
	}
	state.call.Reply(c.Out, c.Tally, verdict, position)
}

// decideLimit works out a limit's verdict and change into p, and charges nothing.
func (c *Context) decideLimit(l *KeyedLimit, p *pendingLimit, wait int64) bool {
	p.Changed, p.grows = false, false
	if l.Kind == algo.Sample {
		p.Verdict = l.Sample(Draw())
		return true
	}
	if p.item = c.find(l.Key); !c.holds(&p.item, storedKinds[l.Kind]) {
		return false
	}
	if l.Kind == algo.Acquire {
		return c.limitHonoured(p.decideSlot(l, c.Store.Now(), wait))
	}
	return c.limitHonoured(l.Apply(l.Charge, p.item.Value, c.Store.Now(), &p.Outcome))
}

func (c *Context) limitHonoured(err error) bool {
	if err != nil {
		c.Out.Error("ERR " + err.Error())
	}
	return err == nil
}

func (c *Context) hasRoomFor(p *pendingLimit) bool { return !p.Changed || c.hasRoom(&p.item, !p.grows) }

func (p *pendingLimit) charge(l *KeyedLimit) {
	switch {
	case !p.Changed:
	case l.Kind == algo.Acquire:
		p.item.RemoveRange(0, p.expiredSlots)
		p.item.SetEntry(store.Holders, store.Entry{Member: l.Holder, Rank: p.slotExpiry, Weight: l.Charge.Cost}, p.Expiry)
	default:
		p.item.Put(storedKinds[l.Kind], p.State, p.Expiry)
	}
}
