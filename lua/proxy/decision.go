package proxy

import (
	"sluice/algo"
	"sluice/lua"
	"sluice/resp/command"
)

var (
	releaseSpec = command.Lookup([]byte("cl.release"))
	resetSpec   = command.Lookup([]byte("cl.reset"))
)

const errCrossSlotLimits = "CROSSSLOT on Redis Cluster the keys of one CL.ALL need a common hash tag, as in {acme}org and {acme}ann"

// isScripted reports whether the limiters' script runs a command.
func isScripted(spec *command.Spec) bool {
	_, isLimiter := command.LimiterOf(spec)
	return isLimiter || spec == releaseSpec || spec == resetSpec
}

// decision is a call of a scripted command on its way: prepared, answered by Redis or failed, and then replied to.
type decision struct {
	call    command.LimitCall
	removes bool // CL.RELEASE or CL.RESET

	line          word
	keys, holders []word // no keys if Redis is not needed
	slot          int

	answer lua.Answer
	failure
}

func (d *decision) appendArguments(words []any) []any {
	return appendWords(append(words, &d.line), d.holders)
}

func (d *decision) needsRedis() bool { return d.text == "" && len(d.keys) > 0 }

// prepare parses a call into a request. edits is nil outside a transaction, and else holds its policy edits so far.
func (r *runner) prepare(d *decision, call *command.Call, edits policyEdits) {
	d.line, d.keys, d.holders, d.failure = d.line[:0], d.keys[:0], d.holders[:0], failure{}
	limiter, isLimiter := command.LimiterOf(call.Spec)
	d.removes = !isLimiter
	var err error
	switch call.Spec {
	case releaseSpec:
		var key, holder []byte
		key, holder, err = command.ParseRelease(call.Args[1:])
		d.line, d.keys, d.holders = append(d.line, lua.Release...), append(d.keys, key), append(d.holders, holder)
	case resetSpec:
		err = d.call.ParseReset(call.Args[1:])
		d.line, d.keys = append(d.line, lua.Reset...), append(d.keys, d.call.StateKey)
	default:
		if err = d.call.Parse(limiter, call.Args[1:], edits == nil); err == nil && limiter == command.Check {
			err = r.prepareCheck(d, edits)
		} else if err == nil {
			d.prepareLimits()
		}
	}
	if err != nil {
		d.text = err.Error()
		return
	}
	d.slot = anySlot
	for _, key := range d.keys {
		var together bool
		if d.slot, together = commonSlot(d.slot, r.layout.slot(key)); !together {
			d.text = errCrossSlotLimits
		} else if call.DB == policyDB && string(key) == policyKey {
			d.text = errPolicyKey
		}
	}
}

func (r *runner) prepareCheck(d *decision, edits policyEdits) error {
	policy, failed := r.policy(d.call.PolicyName, edits)
	if d.failure = failed; failed.text != "" {
		d.call.Policy = policy // the last known, so that a SHADOW policy refuses nobody in an outage
		return nil
	}
	if err := d.call.Bind(policy); err != nil {
		return err
	}
	d.line, d.keys = lua.AppendPolicy(d.line, &policy.Policy, d.call.Charge, command.Draw), append(d.keys, d.call.StateKey)
	return nil
}

func (d *decision) prepareLimits() {
	for i := range d.call.Limits {
		l := &d.call.Limits[i]
		d.line = lua.AppendLimit(d.line, &l.Limit, l.Charge, command.Draw)
		if l.Kind != algo.Sample {
			d.keys = append(d.keys, l.Key)
		}
		if l.Kind == algo.Acquire {
			d.holders = append(d.holders, l.Holder)
		}
	}
	if len(d.keys) == 0 { // samples keep no state
		var tally algo.Tally
		for i := range d.call.Limits {
			verdict := d.call.Limits[i].Sample(command.Draw())
			tally.Add(i+1, algo.Sample, &verdict)
		}
		d.answer = lua.Answer{}
		d.answer.Verdict, d.answer.Position = tally.Result()
	}
}

// accept takes the answer that the server at addr gave.
func (r *runner) accept(d *decision, addr string) {
	if d.answer.Fault != "" {
		d.failure = r.engine.refused(d.answer.Fault, addr)
	}
}

func (r *runner) reply(d *decision) {
	onError := r.engine.config.OnError
	switch {
	case d.outage && !d.removes && onError != Error:
		d.call.Reply(r.out, r.tally, d.standIn(onError), 1)
	case d.text != "":
		r.out.Error(d.text)
	case d.removes:
		r.out.Flag(d.answer.Limited)
	default:
		d.call.Reply(r.out, r.tally, d.answer.Verdict, d.answer.Position)
	}
}

// standIn is the verdict of a call that Redis did not decide.
func (d *decision) standIn(onError OnError) algo.Verdict {
	v := algo.Verdict{Limit: algo.None, Remaining: algo.None, RetryAfter: algo.None, ResetAfter: algo.None}
	refuses := d.call.Limiter == command.Check && mayBeRefused(&d.call.Charge)
	for i := range d.call.Limits {
		refuses = refuses || mayBeRefused(&d.call.Limits[i].Charge)
	}
	if len(d.call.Limits) > 0 && d.call.Limits[0].Kind != algo.Sample {
		v.Limit = d.call.Limits[0].Size
	}
	if refuses && onError == Refuse {
		v.Limited, v.Remaining, v.RetryAfter = true, 0, refusedRetry.Microseconds()
	}
	return v
}

func mayBeRefused(c *algo.Charge) bool { return c.Cost >= 0 && !c.Force }
