package command

import (
	"slices"

	"sluice/store"
)

func init() {
	register("limiter",
		&Spec{
			Name: "cl.policy", Arity: -2, Syntax: syntaxOf(policyUsage), Summary: "Manages stored policies.",
			Subcommands: []*Spec{
				{Name: "set", Arity: -5, Flags: Write, Run: managePolicy, Syntax: "name [SHADOW] limit [AND limit ...]", Summary: "Creates or edits a policy."},
				{Name: "get", Arity: 3, Run: managePolicy, Syntax: "name", Summary: "Returns a policy's words."},
				{Name: "del", Arity: 3, Flags: Write, Run: managePolicy, Syntax: "name", Summary: "Removes a policy."},
				{Name: "list", Arity: 2, Flags: Slow, Run: managePolicy, Summary: "Returns the names of all policies."},
			},
		},
		&Spec{Name: "cl.reset", Arity: 3, Flags: Write, Run: resetCaller, Syntax: syntaxOf(resetUsage), Summary: "Clears what a caller has spent under a policy."},
	)
}

func managePolicy(c *Context) {
	call, err := ParsePolicyCall(c.Args[1:])
	if err != nil {
		c.Out.Error(err.Error())
		return
	}
	stored := c.Store.Find(store.Policies, call.Name)
	switch call.Verb {
	case PolicyGet:
		WritePolicy(c.Out, stored.Value)
	case PolicyDel:
		c.Out.Flag(stored.Delete())
	case PolicyList:
		names := PolicyNames(c.Store)
		c.Out.Array(len(names))
		for _, name := range names {
			c.Out.BulkString(name)
		}
	case PolicySet:
		if count, _ := c.Store.Stored(store.Policies); count >= MaxPolicies && !stored.Exists() {
			c.Out.Error(ErrTooManyPolicies.Error())
		} else if c.hasRoom(&stored, true) {
			stored.Put(store.String, call.Text, store.Never)
			c.Out.OK()
		}
	}
}

// PolicyNames lists a store's policies in order.
func PolicyNames(state *store.Store) []string {
	var names []string
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = state.Scan(store.Policies, cursor, MaxPolicies, func(name []byte, _ store.Kind) { names = append(names, string(name)) })
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *Context) checkPolicy(state *limitState) {
	call, p := &state.call, &state.pending[0]
	policy, err := state.policies.Parse(call.PolicyName, c.Store.Find(store.Policies, call.PolicyName).Value)
	if err == nil {
		err = call.Bind(policy)
	}
	if err != nil {
		c.Out.Error(err.Error())
		return
	}
	if p.item, p.grows = c.find(call.StateKey), false; !c.holds(&p.item, store.PolicyState) {
		return
	}
	position, err := policy.Check(call.Charge, p.item.Value, c.Store.Now(), Draw, &p.Outcome)
	if !c.limitHonoured(err) || !c.hasRoomFor(p) {
		return
	}
	if p.Changed {
		p.item.Put(store.PolicyState, p.State, p.Expiry)
	}
	call.Reply(c.Out, c.Tally, p.Verdict, position)
}

func resetCaller(c *Context) {
	call := &c.Executor.limits.call
	if err := call.ParseReset(c.Args[1:]); err != nil {
		c.Out.Error(err.Error())
		return
	}
	if item := c.find(call.StateKey); c.holds(&item, store.PolicyState) {
		c.Out.Flag(item.Delete())
	}
}
