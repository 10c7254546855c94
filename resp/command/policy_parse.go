package command

import (
	"bytes"
	"fmt"

	"sluice/algo"
	"sluice/resp"
)

// PolicyVerb is a subcommand of CL.POLICY.
type PolicyVerb uint8

// The subcommands of CL.POLICY.
const (
	PolicySet PolicyVerb = iota
	PolicyGet
	PolicyDel
	PolicyList
)

// PolicyCall is a parsed CL.POLICY.
type PolicyCall struct {
	Verb PolicyVerb
	Name []byte
	// Text is what PolicySet stores: the words after the name, none of which has a space, joined by spaces.
	Text []byte
}

// ErrTooManyPolicies is the reply to a new policy when there are MaxPolicies.
var ErrTooManyPolicies = fmt.Errorf("ERR there are %d policies, which is the limit: remove one with CL.POLICY DEL", MaxPolicies)

const (
	policyUsage    = "CL.POLICY SET name [SHADOW] limit [AND limit ...] | GET name | DEL name | LIST"
	policySetUsage = "CL.POLICY SET name [SHADOW] limit [AND limit ...], where a limit is WINDOW limit period [SLIDING] [COST n]" +
		" | BUCKET capacity count period [MAXWAIT timeout] [COST n] | LEAKY queue count period [COST n] | SAMPLE percent"
)

// ParsePolicyCall parses the arguments after CL.POLICY. Its error is a whole reply.
func ParsePolicyCall(args [][]byte) (call PolicyCall, err error) {
	a := limitArgs{rest: args}
	switch {
	case a.take("set"):
		call.Verb, call.Name = PolicySet, a.policyName()
		words := a.rest
		if a.policy(); a.fault == "" {
			call.Text = bytes.Join(words, []byte{' '})
		}
		if len(call.Text) > maxPolicyBytes {
			a.fail("a policy is at most %d bytes", maxPolicyBytes)
		}
		return call, a.finish(policySetUsage)
	case a.take("get"):
		call.Verb, call.Name = PolicyGet, a.policyName()
	case a.take("del"):
		call.Verb, call.Name = PolicyDel, a.policyName()
	case a.take("list"):
		call.Verb = PolicyList
	default:
		a.fail("unknown subcommand %s", quoteWord(a.word("the subcommand")))
	}
	return call, a.finish(policyUsage)
}

func (a *limitArgs) policyName() []byte {
	name := a.word("name")
	valid := len(name) > 0 && len(name) <= maxPolicyNameBytes
	for i := 0; valid && i < len(name); i++ {
		c := name[i]
		valid = c|0x20-'a' < 26 || c-'0' <= 9 || c == '_' || c == '.' || c == '-'
	}
	if !valid {
		a.fail("name must be 1 to %d letters, digits and _.- and not %s", maxPolicyNameBytes, quoteWord(name))
	}
	return name
}

func (a *limitArgs) policy() algo.Policy {
	policy := algo.Policy{Shadow: a.take("shadow")}
	for more := true; more; more = a.take("and") {
		l := a.policyLimit()
		for i := range policy.Limits {
			if earlier := &policy.Limits[i]; l.Alike(earlier) {
				a.fail("it is alike in kind, mode, period and COST to limit %d, so the two would share their state", i+1)
			} else if l.CanWait() && earlier.CanWait() {
				a.fail(oneWaitOnly)
			}
		}
		if policy.Limits = append(policy.Limits, l); len(policy.Limits) > algo.MaxLimits {
			a.fail("a policy has at most %d limits", algo.MaxLimits)
		}
	}
	if a.fault != "" && len(policy.Limits) > 1 {
		a.fault = fmt.Sprintf("limit %d: %s", len(policy.Limits), a.fault)
	}
	return policy
}

func (a *limitArgs) policyLimit() algo.Limit {
	l := algo.Limit{Kind: a.kind()}
	if l.Kind == algo.Acquire {
		a.fail("ACQUIRE has no place in a policy, since CL.CHECK names no holder")
	}
	a.thresholds(&l)
	var c algo.Charge
	given := a.options(optionsOfKind[l.Kind], &l, &c)
	if given&(optionAge|optionForce|optionBlock) != 0 {
		a.fail("AGE, FORCE and BLOCK are options of CL.CHECK, not of a policy")
	}
	if given&optionCost != 0 {
		if l.OwnCost = c.Cost; c.Cost < 1 {
			a.fail("a limit's own COST must be at least 1")
		}
	}
	return l
}

func policyWords(text []byte) [][]byte { return bytes.Split(text, []byte{' '}) }

// WritePolicy answers CL.POLICY GET with a policy's stored text, which is empty if there is no such policy.
func WritePolicy(out *resp.Writer, text []byte) {
	if len(text) == 0 {
		out.Null()
		return
	}
	words := policyWords(text)
	out.Array(len(words))
	for _, word := range words {
		out.Bulk(word)
	}
}

// Policy is a stored policy, parsed. It never changes.
type Policy struct {
	algo.Policy
	Name string
	text string
}

// PolicyCache remembers what stored policies parse to. The zero value is empty. It is not safe for concurrent use.
type PolicyCache struct {
	byName map[string]*Policy
	bytes  int
}

// Parse returns the policy that is stored as text, or nil if text is empty. Its error is a whole reply.
func (cache *PolicyCache) Parse(name, text []byte) (*Policy, error) {
	if policy := cache.byName[string(name)]; policy != nil && policy.text == string(text) {
		return policy, nil
	}
	if len(text) == 0 {
		return nil, nil
	}
	a := limitArgs{rest: policyWords(text)}
	policy := &Policy{Policy: a.policy(), Name: string(name), text: string(text)}
	if a.fault != "" {
		return nil, fmt.Errorf("ERR the stored policy %s cannot be read (%s): set it again", quoteWord(name), a.fault)
	}
	if cache.bytes += len(name) + len(text); cache.byName == nil || cache.bytes > maxPolicyCacheBytes {
		cache.byName, cache.bytes = map[string]*Policy{}, 0
	}
	cache.byName[policy.Name] = policy
	return policy, nil
}
