package proxy

import (
	"strings"

	"github.com/redis/go-redis/v9"

	"sluice/resp"
	"sluice/resp/command"
	"sluice/store"
)

// relayed is how a command that the script does not run is put to Redis.
type relayed struct {
	words []any
	db    store.Space
	slot  int
	keys  []any // on a Redis Cluster
	// refusal, if set, is the reply, and nothing is sent.
	refusal string
	// write, if set, makes the client's reply from one of Redis's that is no error.
	write func(out *resp.Writer, reply []byte)
	// spread, if set, runs the command on the nodes of a Redis Cluster, and writes its reply.
	spread func()

	editsPolicy []byte
	runsScript  bool
}

// plan works out what to send for a call. edits is as for prepare.
func (r *runner) plan(call *command.Call, edits policyEdits) relayed {
	name := call.Spec.Name
	if strings.HasPrefix(name, "cl.policy") {
		return r.planPolicy(call.Args, edits)
	}
	plan := relayed{words: make([]any, len(call.Args)), db: call.DB, slot: anySlot, runsScript: strings.HasPrefix(name, "eval")}
	mentionsPolicies := false
	for i := range call.Args {
		plan.words[i] = (*word)(&call.Args[i])
		mentionsPolicies = mentionsPolicies || string(call.Args[i]) == policyKey
	}
	if mentionsPolicies || r.layout.isCluster() {
		for _, at := range call.Spec.Keys.Positions(call.Args) {
			if call.DB == policyDB && string(call.Args[at]) == policyKey {
				plan.refusal = errPolicyKey
			}
			plan.slot = r.layout.slot(call.Args[at]) // Redis itself refuses keys of several slots
			plan.keys = append(plan.keys, plan.words[at])
		}
	}
	if name == "publish" {
		plan.write = func(out *resp.Writer, reply []byte) { r.writeReceivers(out, call.Args[1], reply) }
	}
	r.planKeyspace(&plan, call)
	return plan
}

// relay answers the plain commands that calls starts with, as far as they go to one server, and returns their number.
func (r *runner) relay(calls []command.Call) int {
	first := r.plan(&calls[0], nil)
	switch {
	case first.refusal != "":
		r.out.Error(first.refusal)
		return 1
	case first.spread != nil:
		first.spread()
		return 1
	}
	to, most := route{addr: r.layout.owner(first.slot)}, min(len(calls), maxRelayedCalls)
	plans, commands := []relayed{first}, []*redis.RawCmd{rawCommand(first.words...)}
	for i := 1; i < most && isPlain(&calls[i]); i++ {
		next := r.plan(&calls[i], nil)
		if next.refusal != "" || next.spread != nil || next.db != first.db || r.layout.owner(next.slot) != to.addr {
			break
		}
		plans, commands = append(plans, next), append(commands, rawCommand(next.words...))
	}
	unsent := r.exchange(to, first.db, r.out.RESP3, commands...)
	for i := range plans {
		r.finish(&plans[i], r.settle(r.outcomeOf(commands[i], unsent), to, &plans[i], r.out.RESP3))
	}
	return len(plans)
}

func isPlain(call *command.Call) bool {
	return call.Spec != nil && call.Transaction == nil && call.Spec != watchSpec && !isScripted(call.Spec)
}

// finish writes a relayed command's reply.
func (r *runner) finish(plan *relayed, result outcome) {
	if plan.editsPolicy != nil {
		r.engine.policies.forget(plan.editsPolicy)
	}
	switch {
	case result.text != "":
		if plan.runsScript && !result.outage && codeOf(result.text) != "NOSCRIPT" {
			r.tally.ScriptErrors++
		}
		r.out.Error(result.text)
	case plan.write != nil:
		plan.write(r.out, result.reply)
	default:
		r.out.Raw(result.reply)
	}
}

// writeReceivers answers PUBLISH. Redis counts this proxy once for each topic, where the client expects its subscribers.
func (r *runner) writeReceivers(out *resp.Writer, channel, reply []byte) {
	topics, subscribers := r.engine.config.Hub.Reach(channel)
	out.Int(max(readInt(reply)-int64(topics), 0) + int64(subscribers))
}

func readInt(reply []byte) int64 {
	element, _, _ := resp.ReadElement(reply)
	return element.Int
}

// readMembers cuts an array into its encoded members.
func readMembers(reply []byte) [][]byte {
	header, rest, _ := resp.ReadElement(reply)
	members := make([][]byte, header.Members())
	for i := range members {
		members[i], rest, _ = resp.CutReply(rest)
	}
	return members
}

func readStrings(reply []byte) [][]byte {
	members := readMembers(reply)
	for i, member := range members {
		element, _, _ := resp.ReadElement(member)
		members[i] = element.Text
	}
	return members
}

func writeStrings(out *resp.Writer, members [][]byte) {
	out.Array(len(members))
	for _, member := range members {
		out.Bulk(member)
	}
}
