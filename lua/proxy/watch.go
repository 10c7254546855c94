package proxy

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/resp/command"
)

const (
	errTooManyWatchers = "ERR too many clients have a WATCH: each holds a connection to Redis, and the limit is 1024 on a proxy"
	errCrossSlotWatch  = "CROSSSLOT on Redis Cluster the keys that one client watches need a common hash tag"
)

// watch is the connection that a client has to itself from WATCH until EXEC.
type watch struct {
	conn *redis.Conn // nil if there is none
	link *link
	slot int
	// mark tells this connection's watches from those of one that was lost, which must fail their EXEC.
	mark string
	uses int
}

// addWatch answers WATCH with a mark, as the session expects.
func (r *runner) addWatch(call *command.Call) {
	plan, w := r.plan(call, nil), &r.watch
	if _, together := commonSlot(plan.slot, w.slot); w.conn != nil && !together {
		plan.refusal = errCrossSlotWatch
	}
	if plan.refusal != "" {
		r.out.Error(plan.refusal)
		return
	}
	if r.unreachable != nil {
		r.out.Error(r.engine.unreached(r.unreachable).text)
		return
	}
	for to := (route{addr: r.layout.owner(plan.slot)}); ; {
		fresh := w.conn == nil
		if fresh && !r.pin(endpoint{to.addr, call.DB, r.out.RESP3}, plan.slot) {
			r.out.Error(errTooManyWatchers)
			return
		}
		result := r.watchKeys(&plan, to)
		fault := errorText(result.reply)
		if result.text == "" && fault == "" {
			r.out.BulkString(w.mark)
			return
		}
		if fresh || result.text != "" {
			r.Unwatch()
		}
		if fault != "" {
			if fresh && r.engine.follow(&to, fault) {
				continue
			}
			result.failure = r.engine.refused(fault, to.addr)
		}
		r.out.Error(result.text)
		return
	}
}

// watchKeys sends WATCH in its own database, and leaves the connection in the one that it had.
func (r *runner) watchKeys(plan *relayed, to route) outcome {
	cmd := rawCommand(plan.words...)
	commands := []*redis.RawCmd{cmd}
	if home := r.watch.link.db; plan.db != home {
		commands = []*redis.RawCmd{rawCommand("SELECT", int(plan.db)), cmd, rawCommand("SELECT", int(home))}
	}
	r.sendPinned(to, commands...)
	for _, sent := range commands {
		if result := r.outcomeOf(sent, nil); result.text != "" || errorText(result.reply) != "" {
			return result
		}
	}
	return r.outcomeOf(cmd, nil)
}

func (r *runner) pin(to endpoint, slot int) bool {
	if r.engine.watchers.Add(1) > maxWatchers {
		r.engine.watchers.Add(-1)
		return false
	}
	l, uses := r.engine.link(to), r.watch.uses+1
	r.watch = watch{conn: l.client.Conn(), link: l, slot: slot, mark: strconv.Itoa(uses), uses: uses}
	return true
}

func (r *runner) sendPinned(to route, commands ...*redis.RawCmd) {
	ctx, cancel := context.WithDeadline(context.Background(), r.deadline)
	defer cancel()
	sendCommands(ctx, r.watch.conn.Pipeline(), []*job{{route: to, commands: commands}})
	if commands[len(commands)-1].Err() == nil {
		r.renewDeadline()
	}
}

// unpin gives back a connection that has no watches left. go-redis drops one that has failed.
func (r *runner) unpin() {
	_ = r.watch.conn.Close()
	r.watch.conn = nil
	r.engine.watchers.Add(-1)
}

// Unwatch clears the pinned connection before others get it.
func (r *runner) Unwatch() {
	if r.watch.conn == nil {
		return
	}
	ctx, cancel := context.WithDeadline(context.Background(), time.Now().Add(r.engine.config.Timeout))
	defer cancel()
	cmd := rawCommand("UNWATCH")
	if r.watch.conn.Process(ctx, cmd) == nil && errorText(cmd.Val()) != "" {
		r.engine.retireLinks(func(l *link) bool { return l == r.watch.link }) // the only way to have it closed
	}
	r.unpin()
}

// holds reports whether all of a transaction's watches are still on the pinned connection, in the client's protocol.
func (w *watch) holds(watches []command.Watch, resp3 bool) bool {
	for i := range watches {
		if w.conn == nil || string(watches[i].Mark) != w.mark || w.link.resp3 != resp3 {
			return false
		}
	}
	return true
}
