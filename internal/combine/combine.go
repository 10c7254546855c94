// Package combine runs jobs that need the same lock back to back, on one goroutine.
//
// Under contention a lock stays free while its next holder is being woken, and its data moves from
// one processor's cache to another's.
package combine

import "sync"

// Job tells its owner when it is done. Its owner has one job queued at most, which bounds the queue.
type Job interface{ Perform() }

// Queue performs jobs one at a time, in order of arrival. Its zero value is ready.
type Queue struct {
	mu             sync.Mutex
	busy           bool
	waiting, taken []Job
}

// Add performs a job at once if no other is under way, and otherwise returns without waiting for it.
// A brief job skips the queue, since it does better to spin for the lock.
func (q *Queue) Add(job Job, brief bool) {
	if brief {
		job.Perform()
		return
	}
	q.mu.Lock()
	if q.busy {
		q.waiting = append(q.waiting, job)
		q.mu.Unlock()
		return
	}
	q.busy = true
	q.mu.Unlock()
	job.Perform()
	if q.take() {
		go q.drain() // the caller has a reply to send
	}
}

// take claims the waiting jobs. If there are none, the queue becomes idle.
func (q *Queue) take() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.taken, q.waiting = q.waiting, q.taken[:0]
	q.busy = len(q.taken) > 0
	return q.busy
}

func (q *Queue) drain() {
	for more := true; more; more = q.take() {
		for _, job := range q.taken {
			job.Perform()
		}
		clear(q.taken)
	}
}
