package proxy

import (
	"sync"
	"time"

	"sluice/resp/command"
	"sluice/store"
)

// stretch is the memory for a run of limiter calls. It is pooled, so that an idle client holds none.
type stretch struct {
	decisions []*decision
	jobs      []*job
	bySlot    map[int]*job
}

var stretches = sync.Pool{New: func() any { return &stretch{bySlot: map[int]*job{}} }}

// limit answers the scripted commands that calls starts with, and returns their number.
func (r *runner) limit(calls []command.Call) int {
	s := stretches.Get().(*stretch)
	defer stretches.Put(s)
	count, db := 0, calls[0].DB
	for ; count < min(len(calls), maxScriptKeys) && calls[count].DB == db && isScripted(calls[count].Spec); count++ {
		if count == len(s.decisions) {
			s.decisions = append(s.decisions, new(decision))
		}
		r.prepare(s.decisions[count], &calls[count], nil)
	}
	r.decide(r.group(s, s.decisions[:count]), db)
	for _, d := range s.decisions[:count] {
		r.reply(d)
	}
	return count
}

// group makes a job for each slot.
func (r *runner) group(s *stretch, decisions []*decision) []*job {
	clear(s.bySlot)
	var j *job
	for _, d := range decisions {
		if !d.needsRedis() {
			continue
		}
		if r.unreachable != nil {
			d.failure = r.engine.unreached(r.unreachable)
			continue
		}
		if j == nil || j.slot != d.slot {
			j = s.bySlot[d.slot]
		}
		if j == nil {
			if len(s.bySlot) == len(s.jobs) {
				s.jobs = append(s.jobs, new(job))
			}
			j = s.jobs[len(s.bySlot)]
			*j = job{addr: r.layout.owner(d.slot), slot: d.slot, done: &r.done, decisions: j.decisions[:0]}
			s.bySlot[d.slot] = j
		}
		j.decisions = append(j.decisions, d)
	}
	return s.jobs[:len(s.bySlot)]
}

// decide sends jobs until each decision has an answer or a failure. A job is in one script call at a time.
func (r *runner) decide(jobs []*job, db store.Space) {
	for len(jobs) > 0 {
		for _, j := range jobs {
			j.deadline = r.deadline
			j.chooseRequests()
			r.engine.submit(j, db, false)
		}
		r.done.Wait()
		left, served, migrating := 0, true, false
		for i, j := range jobs {
			served, migrating = served && j.err == nil && j.fault == "", migrating || codeOf(j.fault) == "TRYAGAIN"
			if r.review(j); len(j.decisions) > 0 {
				jobs[left], jobs[i] = j, jobs[left]
				left++
			}
		}
		if jobs = jobs[:left]; served {
			r.renewDeadline()
		} else if migrating {
			time.Sleep(migrationPause)
		}
	}
}

func (j *job) chooseRequests() {
	j.sent, j.weight = 1, len(j.decisions[0].keys)
	for !j.singly && j.sent < len(j.decisions) && j.weight+len(j.decisions[j.sent].keys) <= maxScriptKeys {
		j.sent, j.weight = j.sent+1, j.weight+len(j.decisions[j.sent].keys)
	}
}

// review takes the decisions that a round trip settled out of a job, and sets up the next try for the rest.
func (r *runner) review(j *job) {
	e, settled := r.engine, j.answered
	for _, d := range j.decisions[:settled] {
		r.accept(d, j.addr)
	}
	fail := func(through int, why func() failure) {
		for ; settled < through; settled++ {
			j.decisions[settled].failure = why()
		}
	}
	switch code := codeOf(j.fault); {
	case j.err != nil:
		fail(j.sent, func() failure { return e.lost(j.err) })
		fail(len(j.decisions), func() failure { return e.unreached(j.err) })
	case j.fault == "":
		j.withText = false
		if j.asking { // the next request may have keys that are still on the slot's owner
			j.route = route{addr: r.layout.owner(j.slot)}
		}
	case code == "NOSCRIPT":
		j.withText = true
	case (code == "ASK" || code == "TRYAGAIN" || code == "NOPERM" || code == "CROSSSLOT") && !j.singly:
		j.alone, j.singly = true, true // these may be about just some of the call's keys
	case code == "TRYAGAIN" && time.Until(r.deadline) > 2*migrationPause:
		j.route = route{addr: r.layout.owner(j.slot)}
	case e.follow(&j.route, j.fault):
	default:
		fail(j.sent, func() failure { return e.scriptFailure(j.fault, j.addr) })
	}
	j.decisions = j.decisions[:copy(j.decisions, j.decisions[settled:])]
}

// scriptFailure words an error for a whole script call. One that may have come in the middle of it leaves the outcome unknown.
func (e *Engine) scriptFailure(fault, addr string) failure {
	failed := e.refused(fault, addr)
	if code := codeOf(fault); failed.outage || code == "NOPERM" || code == "CROSSSLOT" {
		return failed
	}
	return e.outage("UNKNOWN the limiters' script failed, so the command may or may not have run: " + fault)
}
