package proxy

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/resp"
	"sluice/store"
)

// endpoint names a set of connections. No connection changes its database or protocol, so neither leaks between clients.
type endpoint struct {
	addr  string
	db    store.Space
	resp3 bool
}

// link is a client of one endpoint. Limiters have a lane of their own, so that they never queue behind a large reply.
type link struct {
	endpoint
	client             *redis.Client
	opened             time.Time
	limiters, commands lane
}

func (l *link) olderThan(age time.Duration) bool { return time.Since(l.opened) > age }

type links struct {
	mu      sync.RWMutex
	open    map[endpoint]*link
	running sync.WaitGroup
}

func (e *Engine) link(to endpoint) *link {
	e.links.mu.RLock()
	l := e.links.open[to]
	e.links.mu.RUnlock()
	if l != nil {
		return l
	}
	e.links.mu.Lock()
	defer e.links.mu.Unlock()
	if l = e.links.open[to]; l != nil {
		return l
	}
	l = &link{endpoint: to, client: e.target.newClient(to, e.config.Timeout), opened: time.Now()}
	l.limiters.wake.L, l.commands.wake.L = &l.limiters.mu, &l.commands.mu
	if e.links.open == nil {
		e.links.open = map[endpoint]*link{}
	}
	e.links.open[to] = l
	e.links.running.Go(func() {
		var workers sync.WaitGroup
		for range tripsInFlight {
			workers.Go(func() { l.limiters.serve(e.config.Timeout, (&scriptSender{engine: e, client: l.client}).send) })
			workers.Go(func() {
				l.commands.serve(e.config.Timeout, func(ctx context.Context, jobs []*job) { sendCommands(ctx, l.client.Pipeline(), jobs) })
			})
		}
		workers.Wait()
		_ = l.client.Close() // nothing is under way
	})
	return l
}

// retireLinks closes links once their queued jobs are done. The next job opens a new one.
func (e *Engine) retireLinks(stale func(*link) bool) {
	e.links.mu.Lock()
	defer e.links.mu.Unlock()
	for to, l := range e.links.open {
		if stale(l) {
			delete(e.links.open, to)
			l.limiters.close()
			l.commands.close()
		}
	}
}

func (e *Engine) closeLinks() {
	e.retireLinks(func(*link) bool { return true })
	e.links.running.Wait()
}

// job is what one client has in one round trip: limiter requests for one slot, or commands.
type job struct {
	route
	deadline time.Time
	done     *sync.WaitGroup
	weight   int // keys or commands

	commands []*redis.RawCmd

	slot      int
	decisions []*decision // not yet answered
	sent      int         // how many of them go in this round trip
	alone     bool        // share the script call with no other job
	singly    bool        // send one request at a time
	withText  bool        // Redis has lost the script

	// What became of the decisions that were sent.
	answered int
	fault    string // Redis's error for the whole script call
	err      error
}

// submit queues a job. Its done is told when the round trip has ended, which is by its deadline.
func (e *Engine) submit(j *job, db store.Space, resp3 bool) {
	j.done.Add(1)
	for queued := false; !queued; {
		if l := e.link(endpoint{j.addr, db, resp3}); j.commands == nil {
			queued = l.limiters.add(j)
		} else {
			queued = l.commands.add(j)
		}
	}
}

// lane gathers jobs while earlier round trips are under way. It has no timer: an idle lane sends at once.
// Its length is bounded by the clients, each of which waits for its jobs.
type lane struct {
	mu     sync.Mutex
	wake   sync.Cond
	queue  []*job
	closed bool
}

func (l *lane) add(j *job) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.queue = append(l.queue, j)
		l.wake.Signal()
	}
	return !l.closed
}

func (l *lane) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.wake.Broadcast()
}

// take waits for jobs, and returns none only when the lane is closed.
func (l *lane) take(jobs []*job) []*job {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.queue) == 0 && !l.closed {
		l.wake.Wait()
	}
	count := 0
	for weight := 0; count < len(l.queue) && weight < maxTripWeight; count++ {
		weight += l.queue[count].weight
	}
	jobs = append(jobs, l.queue[:count]...)
	clear(l.queue[:count])
	l.queue = l.queue[count:]
	return jobs
}

// serve makes round trips. Each ends by the earliest deadline among its jobs, so those behind it are reached by theirs.
func (l *lane) serve(timeout time.Duration, send func(context.Context, []*job)) {
	var jobs, live []*job
	for {
		if jobs = l.take(jobs[:0]); len(jobs) == 0 {
			return
		}
		var deadline time.Time
		tooLate := time.Now().Add(timeout / leastTimeLeftDivisor)
		live = live[:0]
		for _, j := range jobs {
			if j.answered, j.fault, j.err = 0, "", nil; !j.deadline.After(tooLate) {
				j.err = errNotSent
			} else if live = append(live, j); len(live) == 1 || j.deadline.Before(deadline) {
				deadline = j.deadline
			}
		}
		if len(live) > 0 {
			ctx, cancel := context.WithDeadline(context.Background(), deadline)
			send(ctx, live)
			cancel()
		}
		for _, j := range jobs {
			j.done.Done()
		}
		clear(jobs)
		clear(live)
	}
}

// rawCommand keeps its reply as Redis encoded it. go-redis takes no error reply in it for an error, and so acts on none.
func rawCommand(words ...any) *redis.RawCmd { return redis.NewRawCmd(context.Background(), words...) }

// replyOf returns a command's reply if all of it came, even if the round trip failed afterwards.
func replyOf(cmd *redis.RawCmd) ([]byte, error) {
	reply, err := cmd.Result()
	if err != nil {
		if _, _, whole := resp.CutReply(reply); !whole {
			return nil, err
		}
	}
	return reply, nil
}

func sendCommands(ctx context.Context, pipeline redis.Pipeliner, jobs []*job) {
	for _, j := range jobs {
		if j.asking {
			_ = pipeline.Process(ctx, rawCommand("ASKING")) // only queues
		}
		for _, cmd := range j.commands {
			_ = pipeline.Process(ctx, cmd)
		}
	}
	_, _ = pipeline.Exec(ctx) // each command has its own error
}
