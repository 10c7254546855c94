package command

import (
	"bytes"
	"math"
	"strconv"

	"sluice/algo"
)

// KeyedLimit is one limit of a call, with what the call asks of it.
type KeyedLimit struct {
	algo.Limit
	Charge algo.Charge
	Key    []byte
	Holder []byte // for Acquire

	wordsFromKey int // to the end of the command, which tells the key's position
}

// LimitCall is a parsed call to a limiter. It points into the command's arguments, and parsing into it
// again reuses its memory. Errors from its methods are whole replies, starting with their code.
//
// A call goes through Parse, then Bind if it is a Check, then whatever decides it, and then Reply.
type LimitCall struct {
	Limiter Limiter
	Limits  []KeyedLimit // none for a Check

	// For a Check.
	PolicyName []byte
	Policy     *Policy // set by Bind
	Caller     []byte  // the key as given
	StateKey   []byte  // cl:<name>:<key>
	Charge     algo.Charge
	hasAge     bool
}

var kindOfLimiter = [...]algo.Kind{
	Throttle: algo.Throttle, Window: algo.Window, Bucket: algo.Bucket, Leaky: algo.Leaky, Acquire: algo.Acquire, Sample: algo.Sample,
}

// limitForms holds the arguments of each kind of limit.
var limitForms = [...]string{
	algo.Throttle: "THROTTLE key max_burst count period [quantity]",
	algo.Window:   "WINDOW key limit period [SLIDING] [COST n] [AGE d] [FORCE]",
	algo.Bucket:   "BUCKET key capacity count period [MAXWAIT timeout] [COST n] [AGE d] [FORCE] [BLOCK]",
	algo.Leaky:    "LEAKY key queue count period [COST n] [BLOCK]",
	algo.Acquire:  "ACQUIRE key limit ttl holder [COST n]",
	algo.Sample:   "SAMPLE key percent",
}

const (
	allUsage     = "CL.ALL limit [AND limit ...]"
	checkUsage   = "CL.CHECK name key [COST n] [AGE d] [FORCE] [BLOCK]"
	resetUsage   = "CL.RESET name key"
	releaseUsage = "CL.RELEASE key holder"

	refundNeedsAge = "a window's refund needs AGE, the time since the charge was sent"
	oneWaitOnly    = "only one limit may be able to wait (LEAKY with a queue, or BUCKET with MAXWAIT)"
)

// Parse reads the arguments after the command's name. Without mayBlock it ignores BLOCK.
func (call *LimitCall) Parse(limiter Limiter, args [][]byte, mayBlock bool) error {
	call.Limiter, call.Limits, call.Policy = limiter, call.Limits[:0], nil
	switch limiter {
	case All:
		return call.parseAll(args, mayBlock)
	case Check:
		return call.parseCheck(args, mayBlock)
	}
	a, kind := limitArgs{rest: args}, kindOfLimiter[limiter]
	call.addLimit(&a, kind, mayBlock)
	if a.fault == "" && len(a.rest) == 0 {
		return nil
	}
	return a.finish("CL." + limitForms[kind])
}

func (call *LimitCall) parseAll(args [][]byte, mayBlock bool) error {
	a := limitArgs{rest: args}
	for more := true; more; more = a.take("and") {
		if len(call.Limits) == algo.MaxLimits {
			a.fail("a call has at most %d limits", algo.MaxLimits)
			return a.finish(allUsage)
		}
		kind := a.kind()
		if a.fault != "" {
			return a.finish(allUsage + ", where a limit is a WINDOW, BUCKET, LEAKY, ACQUIRE or SAMPLE with its arguments")
		}
		l := call.addLimit(&a, kind, mayBlock)
		for i := range len(call.Limits) - 1 {
			if earlier := &call.Limits[i]; bytes.Equal(earlier.Key, l.Key) {
				a.fail("key %s is named twice", quoteWord(l.Key))
			} else if l.CanWait() && earlier.CanWait() {
				a.fail(oneWaitOnly)
			}
		}
		if a.fault != "" {
			a.fault = "limit " + strconv.Itoa(len(call.Limits)) + ": " + a.fault
			return a.finish("CL.ALL " + limitForms[kind] + " [AND limit ...]")
		}
	}
	return nil
}

func (call *LimitCall) addLimit(a *limitArgs, kind algo.Kind, mayBlock bool) *KeyedLimit {
	call.Limits = append(call.Limits, KeyedLimit{})
	l := &call.Limits[len(call.Limits)-1]
	l.Kind, l.wordsFromKey = kind, len(a.rest)
	l.Key = a.key("key")
	a.thresholds(&l.Limit)
	if kind == algo.Throttle {
		l.Charge.Cost = 1
		if len(a.rest) > 0 {
			l.Charge.Cost = a.integer("quantity", math.MinInt64, math.MaxInt64)
			l.Charge.Peek = l.Charge.Cost == 0
		}
		return l
	}
	if kind == algo.Acquire {
		l.Holder = a.key("holder")
	}
	given := a.options(optionsOfKind[kind], &l.Limit, &l.Charge)
	if l.Charge.Cost < 0 {
		if optionsOfKind[kind]&optionAge == 0 {
			a.fail("COST must not be negative: only a window or a token bucket takes a refund")
		} else if kind == algo.Window && given&optionAge == 0 {
			a.fail(refundNeedsAge)
		}
	}
	normalizeCharge(&l.Charge, mayBlock)
	return l
}

// normalizeCharge turns COST 0 into a peek at COST 1.
func normalizeCharge(c *algo.Charge, mayBlock bool) {
	if c.Cost == 0 {
		c.Cost, c.Peek = 1, true
	}
	c.Block = c.Block && mayBlock
}

func (call *LimitCall) parseCheck(args [][]byte, mayBlock bool) error {
	a := limitArgs{rest: args}
	call.readCaller(&a)
	call.hasAge = a.options(optionCost|optionAge|optionForce|optionBlock, nil, &call.Charge)&optionAge != 0
	normalizeCharge(&call.Charge, mayBlock)
	return a.finish(checkUsage)
}

// ParseReset parses the arguments of CL.RESET, whose key is then in StateKey.
func (call *LimitCall) ParseReset(args [][]byte) error {
	a := limitArgs{rest: args}
	call.readCaller(&a)
	return a.finish(resetUsage)
}

func (call *LimitCall) readCaller(a *limitArgs) {
	call.PolicyName = a.policyName()
	call.Caller = a.key("key")
	if a.fault == "" {
		prefix := append(append(append(call.StateKey[:0], "cl:"...), call.PolicyName...), ':')
		call.StateKey = append(prefix, call.Caller...)
	}
}

// Bind gives a parsed CL.CHECK the policy that it names, which is nil if there is none.
func (call *LimitCall) Bind(policy *Policy) error {
	var a limitArgs
	if call.Policy = policy; policy == nil {
		a.fail("no such policy %s: create it with CL.POLICY SET", quoteWord(call.PolicyName))
	} else if call.Charge.Cost < 0 && !call.hasAge {
		for i := range policy.Limits {
			if l := &policy.Limits[i]; l.Kind == algo.Window && l.OwnCost == 0 {
				a.fail(refundNeedsAge)
			}
		}
	}
	return a.finish(checkUsage)
}

// ParseRelease parses the arguments of CL.RELEASE.
func ParseRelease(args [][]byte) (key, holder []byte, err error) {
	a := limitArgs{rest: args}
	key, holder = a.key("key"), a.key("holder")
	return key, holder, a.finish(releaseUsage)
}
