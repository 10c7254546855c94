package proxy

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"sluice/resp"
	"sluice/resp/command"
	"sluice/store"
)

// Policies are the fields of one hash. No caller's state has its name, which lacks a second colon.
const (
	policyKey             = "cl:policies"
	policyDB  store.Space = 0

	errPolicyKey = "ERR the proxy keeps policies in the key " + policyKey + ": use CL.POLICY"

	setPolicyScript = `if redis.call('HLEN', KEYS[1]) >= ARGV[3] + 0 and redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then
  return redis.error_reply(ARGV[4])
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return redis.status_reply('OK')`
)

// policies remembers, for policyLifetime, the policies that Redis has.
type policies struct {
	mu     sync.RWMutex
	known  map[string]knownPolicy
	parser command.PolicyCache
	edits  uint64 // made through this proxy; what was read before one is not kept
}

type knownPolicy struct {
	policy  *command.Policy
	expires time.Time
}

// policyEdits holds the text of policies that a transaction has set, or nothing for those that it has removed.
type policyEdits map[string][]byte

// policy returns the named policy, or nil if there is none. With a failure it returns the last that was known.
func (r *runner) policy(name []byte, edits policyEdits) (*command.Policy, failure) {
	p := &r.engine.policies
	if text, edited := edits[string(name)]; edited {
		return parsePolicy(new(command.PolicyCache), name, text)
	}
	p.mu.RLock()
	known, editsBefore := p.known[string(name)], p.edits
	p.mu.RUnlock()
	asked := time.Now()
	if asked.Before(known.expires) {
		return known.policy, failure{}
	}
	result := r.ask(r.layout.owner(r.layout.slot([]byte(policyKey))), policyDB, "HGET", policyKey, name)
	if result.text != "" {
		return known.policy, result.failure
	}
	stored, _, _ := resp.ReadElement(result.reply)

	p.mu.Lock()
	defer p.mu.Unlock()
	policy, failed := parsePolicy(&p.parser, name, stored.Text)
	if p.known == nil || len(p.known) > command.MaxPolicies {
		p.known = map[string]knownPolicy{}
	}
	if policy == nil {
		delete(p.known, string(name))
	} else if p.edits == editsBefore {
		p.known[policy.Name] = knownPolicy{policy, asked.Add(policyLifetime)}
	}
	return policy, failed
}

func parsePolicy(parser *command.PolicyCache, name, text []byte) (*command.Policy, failure) {
	policy, err := parser.Parse(name, text)
	if err != nil {
		return nil, failure{text: err.Error()}
	}
	return policy, failure{}
}

func (p *policies) forget(name []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.edits++
	delete(p.known, string(name))
}

// planPolicy turns CL.POLICY into a command on the hash.
func (r *runner) planPolicy(args resp.Command, edits policyEdits) relayed {
	call, err := command.ParsePolicyCall(args[1:])
	if err != nil {
		return relayed{refusal: err.Error()}
	}
	plan := relayed{db: policyDB, slot: r.layout.slot([]byte(policyKey))}
	switch call.Verb {
	case command.PolicyGet:
		plan.words, plan.write = []any{"HGET", policyKey, call.Name}, writePolicy
		return plan
	case command.PolicyList:
		plan.words, plan.write = []any{"HKEYS", policyKey}, writeSorted
		return plan
	case command.PolicyDel:
		plan.words = []any{"HDEL", policyKey, call.Name}
	case command.PolicySet:
		plan.words = []any{"EVAL", setPolicyScript, 1, policyKey, call.Name, call.Text, command.MaxPolicies, command.ErrTooManyPolicies.Error()}
	}
	if plan.editsPolicy = call.Name; edits != nil {
		edits[string(call.Name)] = call.Text
	}
	return plan
}

func writePolicy(out *resp.Writer, reply []byte) {
	text, _, _ := resp.ReadElement(reply)
	command.WritePolicy(out, text.Text)
}

func writeSorted(out *resp.Writer, reply []byte) {
	names := readStrings(reply)
	slices.SortFunc(names, bytes.Compare)
	writeStrings(out, names)
}
