package metrics

import (
	"maps"

	"sluice/resp/command"
)

// Counts are decisions by their result. Each is in one field.
type Counts struct {
	Admitted uint64 `json:"admitted,omitzero"`
	Refused  uint64 `json:"refused,omitzero"`
	// Shadow is what SHADOW policies would have refused. Those callers were admitted.
	Shadow uint64 `json:"shadow,omitzero"`
}

// Total is the number of decisions.
func (c Counts) Total() uint64 { return c.Admitted + c.Refused + c.Shadow }

func (c *Counts) count(decision *command.Decision) {
	switch {
	case !decision.Refused:
		c.Admitted++
	case decision.Shadow:
		c.Shadow++
	default:
		c.Refused++
	}
}

func (c Counts) plus(d Counts) Counts {
	return Counts{c.Admitted + d.Admitted, c.Refused + d.Refused, c.Shadow + d.Shadow}
}

func (c Counts) minus(d Counts) Counts {
	return Counts{c.Admitted - d.Admitted, c.Refused - d.Refused, c.Shadow - d.Shadow}
}

// counter is a running total that also knows its recent part.
type counter struct {
	total       Counts
	starts      [periods]Counts // the total as each period began, newest first
	idlePeriods int
}

func (c *counter) recent() Counts { return c.total.minus(c.starts[periods-1]) }

func (c *counter) startPeriod() {
	if c.idlePeriods++; c.total != c.starts[0] {
		c.idlePeriods = 0
	}
	copy(c.starts[1:], c.starts[:])
	c.starts[0] = c.total
}

// otherPolicies is not a name that a policy can have.
const otherPolicies = "(other)"

// policies has a counter for each policy, up to a limit.
type policies struct {
	byName map[string]*counter
	cache  [256]cachedPolicy // spares most decisions the map
}

type cachedPolicy struct {
	name    string
	counter *counter
}

func (p *policies) counterOf(name string) *counter {
	cached := &p.cache[byte(len(name))*67+name[0]*29+name[len(name)/2]*11+name[len(name)-1]]
	if cached.name != name {
		*cached = cachedPolicy{name, p.find(name)}
	}
	return cached.counter
}

func (p *policies) find(name string) *counter {
	found := p.byName[name]
	if found == nil && len(p.byName) >= maxPolicies {
		name = otherPolicies
		found = p.byName[name]
	}
	if found == nil {
		found = &counter{}
		p.byName[name] = found
	}
	return found
}

func (p *policies) startPeriod() {
	for _, c := range p.byName {
		c.startPeriod()
	}
	if len(p.byName) >= maxPolicies {
		maps.DeleteFunc(p.byName, func(_ string, c *counter) bool { return c.idlePeriods >= policyIdlePeriods })
		clear(p.cache[:])
	}
}
