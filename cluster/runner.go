package cluster

import (
	"time"

	"sluice/cluster/replica"
	"sluice/resp/command"
)

// Clients resend on CLUSTERDOWN, so that is only for a call that has had no effect.
const (
	errNotRun  = "CLUSTERDOWN the command was not run: "
	errUnknown = "UNKNOWN the cluster did not confirm the command in time; it may or may not have run"
)

// runner takes one connection's units to the leader, wherever that is, and holds them through an
// election.
type runner struct {
	node     *Node
	timeout  int64 // in microseconds
	ticket   replica.Ticket
	verdict  chan replica.Verdict
	changed  <-chan struct{} // as Submit gave it with the verdict
	failedAt int64           // the uptime of the last failure, if the last unit failed
}

// Attach returns a connection's runner.
func (n *Node) Attach() command.Runner {
	r := &runner{node: n, timeout: n.config.callTimeout().Microseconds(), verdict: make(chan replica.Verdict, 1)}
	r.ticket.Done = func(verdict replica.Verdict) { r.verdict <- verdict }
	return r
}

func (r *runner) Unwatch() {}
func (r *runner) Close()   {}

func (r *runner) Run(unit *command.Unit) int {
	n, t := r.node, &r.ticket
	started := n.source.Uptime()
	*t = replica.Ticket{Unit: unit, Deadline: started + r.timeout, Done: t.Done}
	patience := t.Deadline
	if r.failedAt != 0 && started-r.failedAt < failFastWindow.Microseconds() && n.problem() != "" {
		patience = started
	}
	r.failedAt = 0
	for {
		verdict, changed := r.try()
		if verdict == replica.Answered {
			return t.Ran
		}
		if verdict == replica.NotRun && r.wait(changed, patience) {
			continue
		}
		r.failedAt = n.source.Uptime()
		if verdict == replica.Unknown || t.Resent {
			return unit.Fail(errUnknown)
		}
		reason := n.problem()
		if reason == "" {
			reason = "the leader is too busy"
		}
		return unit.Fail(errNotRun + reason)
	}
}

// try sends the unit over the link if there is one, and else offers it to this node's machine.
func (r *runner) try() (replica.Verdict, <-chan struct{}) {
	n, t := r.node, &r.ticket
	if link := n.forwarder.link.Load(); link != nil {
		if t.ID.Number == 0 {
			t.ID, t.FirstSent = n.forwarder.nextID(), max(n.machine.Time(), n.forwarder.time.Load())
		}
		if !link.send(t) {
			return replica.NotRun, nil
		}
		verdict := <-r.verdict
		t.Resent = true
		return verdict, nil
	}
	r.changed = nil
	n.submissions.Add(r, len(t.Unit.Calls) == 1)
	verdict := <-r.verdict
	if verdict == replica.Answered {
		n.config.Observer.Decided(&t.Unit.Tally)
	}
	return verdict, r.changed
}

// Perform submits the ticket. A unit that has to wait for its batch wakes its connection only then.
func (r *runner) Perform() {
	if verdict, changed := r.node.machine.Submit(&r.ticket); verdict != replica.Waiting {
		r.changed = changed
		r.verdict <- verdict
	}
}

// wait reports whether to try again, once the machine has changed or there is a link.
func (r *runner) wait(changed <-chan struct{}, patience int64) bool {
	n := r.node
	linked := n.forwarder.linked.Next()
	left := time.Duration(patience-n.source.Uptime()) * time.Microsecond
	if left <= 0 || changed == nil || n.forwarder.link.Load() != nil {
		return left > 0
	}
	timer := time.NewTimer(left)
	defer timer.Stop()
	select {
	case <-changed:
		return true
	case <-linked:
		return true
	case <-timer.C:
	case <-n.ctx.Done():
	}
	return false
}
