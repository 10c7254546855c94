package proxy

import (
	"slices"
	"strconv"

	"sluice/resp"
	"sluice/resp/command"
)

// Policies are not keys, so these keep their hash out of a flush and out of a count.
const (
	flushScript = `local policies = redis.call('HGETALL', KEYS[1])
local reply = redis.pcall(unpack(ARGV))
for i = 1, #policies, 2 do redis.call('HSET', KEYS[1], policies[i], policies[i + 1]) end
return reply`
	sizeScript = `return redis.call('DBSIZE') - redis.call('EXISTS', KEYS[1])`

	errUnexpectedReply = "ERR Redis gave a reply of an unexpected form"
)

// planKeyspace adapts the commands that concern a whole server: they must pass over the policies, and on a
// Redis Cluster reach every master.
func (r *runner) planKeyspace(plan *relayed, call *command.Call) {
	asGiven := plan.words
	var merge func(out *resp.Writer, replies [][]byte)
	switch name, home := call.Spec.Name, call.DB == policyDB; {
	case name == "flushall", name == "flushdb" && home:
		plan.words, plan.db, merge = append([]any{"EVAL", flushScript, 1, policyKey}, asGiven...), policyDB, writeFirst
	case name == "dbsize" && home:
		plan.words, merge = []any{"EVAL", sizeScript, 1, policyKey}, writeSum
	case name == "keys" && home:
		plan.write, merge = func(out *resp.Writer, reply []byte) { writeKeys(out, [][]byte{reply}) }, writeKeys
	case name == "scan" && home && r.layout.isCluster():
		plan.spread = func() { r.scanCluster(call.Args[1], asGiven) }
	case name == "scan" && home:
		plan.write = func(out *resp.Writer, reply []byte) {
			writeScan(out, reply, func(cursor uint64) uint64 { return cursor })
		}
	case name == "script|load", name == "script|flush":
		merge = writeFirst
	case name == "script|exists":
		merge = writeKnownToAll
	}
	if forPolicies := plan.words; merge != nil && r.layout.isCluster() {
		plan.spread = func() { r.askMasters(asGiven, forPolicies, merge) }
	}
}

// askMasters runs a command on each master in turn. The one that has the policies gets its own form of it.
func (r *runner) askMasters(words, forPolicies []any, merge func(out *resp.Writer, replies [][]byte)) {
	// A layout that is behind would skip a master, or flush the policies.
	if err := r.refreshLayout(); err != nil {
		r.out.Error(r.engine.unreached(err).text)
		return
	}
	var replies [][]byte
	for _, addr := range r.layout.masters {
		send := words
		if addr == r.layout.owner(r.layout.slot([]byte(policyKey))) {
			send = forPolicies
		}
		result := r.ask(addr, policyDB, send...)
		if result.text != "" {
			if len(replies) > 0 && result.outage {
				result.text = "UNKNOWN the command ran on only some nodes of the Redis Cluster: " + result.text
			}
			r.out.Error(result.text)
			return
		}
		replies = append(replies, result.reply)
	}
	merge(r.out, replies)
}

// scanCluster scans the masters one after another. The cursor says which one it has reached.
func (r *runner) scanCluster(given []byte, words []any) {
	cursor, err := strconv.ParseUint(string(given), 10, 64)
	node := cursor % maxMasters
	if err != nil || node >= uint64(len(r.layout.masters)) {
		r.out.Error("ERR invalid cursor")
		return
	}
	words[1] = cursor / maxMasters
	result := r.ask(r.layout.masters[node], policyDB, words...)
	if result.text != "" {
		r.out.Error(result.text)
		return
	}
	writeScan(r.out, result.reply, func(next uint64) uint64 {
		if next == 0 {
			return (node + 1) % uint64(len(r.layout.masters))
		}
		return next*maxMasters + node
	})
}

func writeScan(out *resp.Writer, reply []byte, adapt func(cursor uint64) uint64) {
	members := readMembers(reply)
	if len(members) != 2 {
		out.Error(errUnexpectedReply)
		return
	}
	given, _, _ := resp.ReadElement(members[0])
	cursor, err := strconv.ParseUint(string(given.Text), 10, 64)
	if err != nil {
		out.Error(errUnexpectedReply)
		return
	}
	out.Array(2)
	out.BulkString(strconv.FormatUint(adapt(cursor), 10))
	writeKeys(out, members[1:])
}

func writeKeys(out *resp.Writer, replies [][]byte) {
	var keys [][]byte
	for _, reply := range replies {
		keys = append(keys, readStrings(reply)...)
	}
	writeStrings(out, slices.DeleteFunc(keys, func(key []byte) bool { return string(key) == policyKey }))
}

func writeFirst(out *resp.Writer, replies [][]byte) { out.Raw(replies[0]) }

func writeSum(out *resp.Writer, replies [][]byte) {
	var sum int64
	for _, reply := range replies {
		sum += readInt(reply)
	}
	out.Int(sum)
}

func writeKnownToAll(out *resp.Writer, replies [][]byte) {
	known := slices.Repeat([]int64{1}, len(readMembers(replies[0])))
	for _, reply := range replies {
		members := readMembers(reply)
		for i := range min(len(known), len(members)) {
			known[i] &= readInt(members[i])
		}
	}
	out.Ints(known...)
}
