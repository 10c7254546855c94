package proxy

import (
	"strings"

	"github.com/redis/go-redis/v9"

	"sluice/lua"
	"sluice/resp"
	"sluice/resp/command"
	"sluice/store"
)

const (
	abortedBecause = "EXECABORT Transaction discarded because of: "

	errCrossSlotTransaction = "CROSSSLOT on Redis Cluster the keys of one transaction need a common hash tag"
)

// queued is one call of a transaction.
type queued struct {
	reply    []byte    // if the session has it
	decision *decision // or else
	plan     relayed
	at       int // where among EXEC's replies Redis's is, or -1 if nothing is sent
}

// transaction is a MULTI ... EXEC for Redis. It goes out in one piece, and ends in the database that it began in.
type transaction struct {
	calls    []queued
	commands [][]any // between MULTI and EXEC
	slot     int
	home, db store.Space
	others   map[store.Space]bool // databases that it selects
	edits    policyEdits
}

func (t *transaction) add(db store.Space, words []any) int {
	t.selectDB(db)
	t.commands = append(t.commands, words)
	return len(t.commands) - 1
}

func (t *transaction) selectDB(db store.Space) {
	if db != t.db {
		t.commands, t.db, t.others[db] = append(t.commands, []any{"SELECT", int(db)}), db, true
	}
}

func (r *runner) exec(call *command.Call) {
	defer r.Unwatch()
	if !r.watch.holds(call.Transaction.Watches, r.out.RESP3) {
		r.out.NullArray()
		return
	}
	t := &transaction{slot: anySlot, home: call.DB, others: map[store.Space]bool{}, edits: policyEdits{}}
	if r.watch.conn != nil {
		t.slot, t.home = r.watch.slot, r.watch.link.db
	}
	if problem := r.assemble(t, call.Transaction.Calls); problem != "" {
		r.out.Error(problem)
		return
	}
	to := route{addr: r.layout.owner(t.slot)}
	result := r.commit(t, &to)
	for name := range t.edits {
		r.engine.policies.forget([]byte(name))
	}
	switch replies := readMembers(result.reply); {
	case result.text != "":
		r.out.Error(result.text)
	case result.reply[0] != '*' || result.reply[1] == '-':
		r.out.NullArray()
	case len(replies) != len(t.commands):
		r.out.Error("UNKNOWN Redis answered EXEC with the wrong number of replies")
	default:
		r.out.Array(len(t.calls))
		for i := range t.calls {
			r.finishQueued(&t.calls[i], replies, to.addr)
		}
	}
}

// assemble plans each call, and returns the error that stops the whole transaction, if any.
func (r *runner) assemble(t *transaction, calls []command.Call) string {
	t.calls, t.db = make([]queued, len(calls)), t.home
	scriptLoaded := false
	for i := range calls {
		call, q, slot := &calls[i], &t.calls[i], anySlot
		switch q.at = -1; {
		case call.Spec == nil:
			q.reply = call.Reply
		case isScripted(call.Spec):
			d := new(decision)
			if r.prepare(d, call, t.edits); d.outage {
				return abortedBecause + d.text
			}
			if q.decision = d; d.needsRedis() {
				// NOSCRIPT could not be mended inside EXEC, so the first call brings the text.
				d.line = append(d.line, lua.Finish...)
				words := r.engine.startScriptCall(nil, !scriptLoaded, len(d.keys))
				q.at, slot, scriptLoaded = t.add(call.DB, d.appendArguments(appendWords(words, d.keys))), d.slot, true
			}
		default:
			if q.plan = r.plan(call, t.edits); q.plan.spread != nil {
				return abortedBecause + "'" + call.Spec.Name + "' goes to every node of a Redis Cluster, so it cannot be in a transaction"
			}
			if q.plan.refusal == "" {
				q.at, slot = t.add(q.plan.db, q.plan.words), q.plan.slot
			}
			scriptLoaded = scriptLoaded && !q.plan.runsScript && !strings.HasPrefix(call.Spec.Name, "script") // they can evict it
		}
		var together bool
		if t.slot, together = commonSlot(t.slot, slot); !together {
			return errCrossSlotTransaction
		}
	}
	t.selectDB(t.home)
	// After a SELECT that fails, the commands would run in the wrong database.
	for db := range t.others {
		if result := r.ask(r.layout.owner(t.slot), db, "SELECT", int(db)); result.text != "" {
			return abortedBecause + result.text
		}
	}
	return ""
}

// commit sends the transaction, and returns EXEC's reply.
func (r *runner) commit(t *transaction, to *route) outcome {
	for {
		commands := []*redis.RawCmd{rawCommand("MULTI")}
		for _, words := range t.commands {
			commands = append(commands, rawCommand(words...))
		}
		exec := rawCommand("EXEC")
		commands = append(commands, exec)
		var unsent error
		watched := r.watch.conn != nil
		if watched {
			r.sendPinned(*to, commands...)
			r.unpin()
		} else {
			unsent = r.exchange(*to, t.home, r.out.RESP3, commands...)
		}
		result := r.outcomeOf(exec, unsent)
		if errorText(result.reply) == "" {
			return result
		}
		fault, at := firstFault(commands)
		switch {
		case at == 0 && !isOutage(fault) && codeOf(fault) != "NOAUTH": // those refuse the commands too
			return outcome{text: "UNKNOWN Redis refused MULTI, so the commands may have run one by one: " + fault}
		case !r.engine.follow(to, fault):
			return outcome{text: abortedBecause + strings.TrimPrefix(r.engine.refused(fault, to.addr).text, abortedBecause)}
		case watched: // the watched keys have moved
			return outcome{reply: []byte("*-1\r\n")}
		}
	}
}

func firstFault(commands []*redis.RawCmd) (fault string, at int) {
	for at, cmd := range commands {
		if fault = errorText(cmd.Val()); fault != "" {
			return fault, at
		}
	}
	return "", len(commands)
}

func (r *runner) finishQueued(q *queued, replies [][]byte, addr string) {
	var result outcome
	if q.at >= 0 {
		result = outcome{reply: replies[q.at], text: errorText(replies[q.at])}
	}
	switch d := q.decision; {
	case q.reply != nil:
		r.out.Raw(q.reply)
	case d == nil && q.at < 0:
		r.out.Error(q.plan.refusal)
	case d == nil:
		r.finish(&q.plan, result)
	default:
		if _, answer, _ := resp.ReadElement(result.reply); result.text != "" {
			d.failure = r.engine.scriptFailure(result.text, addr)
		} else if q.at >= 0 {
			if _, err := d.answer.Read(answer); err != nil {
				d.failure = r.engine.lost(err)
			} else {
				r.accept(d, addr)
			}
		}
		r.reply(d)
	}
}
