package proxy

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/resp"
	"sluice/resp/command"
	"sluice/store"
)

// runner runs one client's units.
type runner struct {
	engine *Engine
	watch  watch
	done   sync.WaitGroup

	// For the unit being run.
	out    *resp.Writer
	tally  *command.Tally
	layout *layout
	// deadline starts anew whenever Redis answers. Once it has passed, the rest of the unit fails without waiting.
	deadline time.Time
	// unreachable is why Redis has never answered. The layout is then a stand-in, and nothing is sent.
	unreachable error
}

var (
	watchSpec     = command.Lookup([]byte("watch"))
	unknownLayout = &layout{masters: []string{""}}
)

// Run answers the unit's calls, in stretches.
func (r *runner) Run(unit *command.Unit) int {
	r.out, r.tally = unit.Out, &unit.Tally
	r.tally.Reset()
	r.renewDeadline()
	r.findLayout()
	ran := 0
	for limit := len(r.out.Buf) + maxUnitReplyBytes; ran < len(unit.Calls) && len(r.out.Buf) < limit; {
		switch call := &unit.Calls[ran]; {
		case call.Spec == nil:
			r.out.Raw(call.Reply)
			ran++
		case call.Transaction != nil:
			r.exec(call)
			ran++
		case call.Spec == watchSpec:
			r.addWatch(call)
			ran++
		case isScripted(call.Spec):
			ran += r.limit(unit.Calls[ran:])
		default:
			ran += r.relay(unit.Calls[ran:])
		}
	}
	r.engine.config.Observer.Decided(r.tally)
	return ran
}

// Close releases the connection that a WATCH holds.
func (r *runner) Close() { r.Unwatch() }

func (r *runner) renewDeadline() { r.deadline = time.Now().Add(r.engine.config.Timeout) }

func (r *runner) findLayout() {
	if r.layout, r.unreachable = r.engine.layout.Load(), nil; r.layout != nil {
		return
	}
	ctx, cancel := context.WithDeadline(context.Background(), r.deadline)
	defer cancel()
	found, err := r.engine.knownLayout(ctx)
	if r.layout = found; found == nil {
		r.layout, r.unreachable = unknownLayout, err
	}
}

// outcome is Redis's reply to a command, or else why there is none.
type outcome struct {
	reply []byte
	failure
}

// exchange sends commands together, on a shared connection.
func (r *runner) exchange(to route, db store.Space, resp3 bool, commands ...*redis.RawCmd) error {
	if r.unreachable != nil {
		return r.unreachable
	}
	j := &job{route: to, deadline: r.deadline, done: &r.done, weight: len(commands), commands: commands}
	r.engine.submit(j, db, resp3)
	r.done.Wait()
	if j.err == nil && commands[len(commands)-1].Err() == nil {
		r.renewDeadline()
	}
	return j.err
}

// outcomeOf reads a command that exchange was given. unsent is exchange's error.
func (r *runner) outcomeOf(cmd *redis.RawCmd, unsent error) outcome {
	if unsent != nil {
		return outcome{failure: r.engine.unreached(unsent)}
	}
	reply, err := replyOf(cmd)
	if err != nil {
		return outcome{failure: r.engine.lost(err)}
	}
	return outcome{reply: reply}
}

// settle follows a command's redirects. An error reply becomes a failure.
func (r *runner) settle(result outcome, from route, plan *relayed, resp3 bool) outcome {
	for {
		fault := errorText(result.reply)
		switch {
		case fault == "":
			return result
		case plan.runsScript && !isOutage(fault) && !r.confirmsRedirect(fault, from, plan):
			return outcome{text: fault}
		case !r.engine.follow(&from, fault):
			return outcome{failure: r.engine.refused(fault, from.addr)}
		}
		cmd := rawCommand(plan.words...)
		result = r.outcomeOf(cmd, r.exchange(from, plan.db, resp3, cmd))
	}
}

// confirmsRedirect reports whether a script's error is Redis's own redirect. A script can return any text, and
// following that would run it twice, and take Redis's password to an address of its choosing.
func (r *runner) confirmsRedirect(fault string, from route, plan *relayed) bool {
	if !isRedirect(fault) || len(plan.keys) == 0 {
		return false
	}
	probe := rawCommand(append([]any{"EVAL", "return 0", len(plan.keys)}, plan.keys...)...)
	if r.exchange(from, plan.db, false, probe) != nil {
		return false
	}
	genuine := errorText(probe.Val()) // an ASK may have become a MOVED since
	return isRedirect(genuine) && strings.TrimPrefix(genuine, codeOf(genuine)) == strings.TrimPrefix(fault, codeOf(fault))
}

// ask runs one command of the proxy's own.
func (r *runner) ask(addr string, db store.Space, words ...any) outcome {
	cmd, to := rawCommand(words...), route{addr: addr}
	return r.settle(r.outcomeOf(cmd, r.exchange(to, db, false, cmd)), to, &relayed{words: words, db: db}, false)
}

func (r *runner) refreshLayout() error {
	ctx, cancel := context.WithDeadline(context.Background(), r.deadline)
	defer cancel()
	err := r.engine.check(ctx, r.engine.config.Timeout)
	r.layout = r.engine.layout.Load()
	return err
}
