package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/internal/testbed"
)

const (
	defaultConnections = 50
	// shareTolerance is how far the admitted share may be from the workload's.
	shareTolerance = 0.02
	// longestLoad ends a load that was given no other end in time.
	longestLoad = time.Hour
	stuckAfter  = 5 * time.Millisecond
)

// A load drives one workload at one server, from connections that each keep one pipeline in flight.
type load struct {
	work        workload
	connections int
	depth       int
	// A load ends after duration, after calls, or when while returns: whichever are set.
	duration time.Duration
	calls    int64
	while    func()
	// rate, in calls a second, puts pipelines on a schedule. Latency then counts from when each was due,
	// so that a stall shows in full.
	rate float64
}

// An outcome is what a load saw.
type outcome struct {
	calls, admitted int64
	elapsed, cpu    time.Duration
	latencies       []time.Duration // of pipelines, sorted
}

func (o outcome) rate() float64 { return float64(o.calls) / o.elapsed.Seconds() }

func (o outcome) cpuPerCall() time.Duration { return o.cpu / time.Duration(o.calls) }

func quantile(sorted []time.Duration, q float64) time.Duration {
	return sorted[max(0, int(math.Ceil(q*float64(len(sorted))))-1)]
}

// run fails on any error reply, and if the wrong share of calls was admitted.
func (l load) run(t testbed.T, s *system) outcome {
	drivers := make([]*driver, cmp.Or(l.connections, defaultConnections))
	shared := &progress{}
	for i := range drivers {
		conn, err := net.Dial("tcp", s.addr)
		testbed.Check(t, err)
		defer func() { _ = conn.Close() }()
		drivers[i] = &driver{
			load: &l, progress: shared, conn: conn, trailer: s.after != nil,
			pipeline: newPipeline(&l.work, l.depth, s.after), buf: make([]byte, 4<<10),
		}
	}
	cpu, start := s.cpu(), time.Now()
	var running sync.WaitGroup
	for i, d := range drivers {
		running.Go(func() { d.err = d.drive(start, i, len(drivers)) })
	}
	if s.nudge != nil {
		done := make(chan struct{})
		defer close(done)
		go shared.whenStuck(s.nudge, done)
	}
	if l.while != nil {
		defer shared.stopped.Store(true)
		l.while()
		shared.stopped.Store(true)
	}
	running.Wait()
	sum := outcome{elapsed: time.Since(start), cpu: s.cpu() - cpu}
	for _, d := range drivers {
		if d.err != nil {
			t.Fatalf("%s on %s: %v", l.work.name, s.name, d.err)
		}
		sum.admitted += d.admitted
		sum.latencies = append(sum.latencies, d.latencies...)
	}
	slices.Sort(sum.latencies)
	sum.calls = int64(len(sum.latencies) * l.depth)
	share := float64(sum.admitted) / float64(sum.calls)
	if l.work.admitted != nil && math.Abs(share-l.work.share) > shareTolerance {
		t.Fatalf("%s on %s: %.3f of calls were admitted, want %.3f", l.work.name, s.name, share, l.work.share)
	}
	sum.calls *= int64(max(1, l.work.weight))
	return sum
}

type progress struct {
	sent    atomic.Int64
	stopped atomic.Bool
}

func (p *progress) whenStuck(action func(), done <-chan struct{}) {
	for {
		before := p.sent.Load()
		select {
		case <-done:
			return
		case <-time.After(stuckAfter):
		}
		if p.sent.Load() == before {
			action()
		}
	}
}

// A driver is one connection of a load.
type driver struct {
	*load
	*progress
	conn     net.Conn
	pipeline *pipeline
	trailer  bool
	buf      []byte
	unread   []byte // in buf

	admitted  int64
	latencies []time.Duration
	err       error
}

func (d *driver) drive(start time.Time, index, drivers int) error {
	end := start.Add(cmp.Or(d.duration, longestLoad))
	if err := d.conn.SetDeadline(end.Add(testbed.Patience)); err != nil {
		return err
	}
	now := time.Now()
	for turn := index; ; turn += drivers {
		if d.rate > 0 {
			now = start.Add(time.Duration(float64(turn*d.depth) / d.rate * float64(time.Second)))
			time.Sleep(time.Until(now))
		}
		first := d.sent.Add(int64(d.depth)) - int64(d.depth)
		if d.calls > 0 && first >= d.calls {
			return nil
		}
		d.pipeline.fill(first, now)
		if err := d.exchange(); err != nil {
			return err
		}
		sent := now
		now = time.Now()
		d.latencies = append(d.latencies, now.Sub(sent))
		if now.After(end) || d.stopped.Load() {
			return nil
		}
	}
}

func (d *driver) exchange() error {
	if _, err := d.conn.Write(d.pipeline.request); err != nil {
		return err
	}
	for range d.depth {
		replies, err := d.receive(len(d.work.call))
		if err != nil {
			return err
		}
		if d.work.admitted != nil && d.work.admitted(replies) {
			d.admitted++
		}
	}
	if !d.trailer {
		return nil
	}
	_, err := d.receive(1)
	return err
}

// receive returns the next count replies, valid until the next call.
func (d *driver) receive(count int) ([]byte, error) {
	for {
		size, err := measure(d.unread, count)
		if !errors.Is(err, errShort) {
			replies := d.unread[:size]
			d.unread = d.unread[size:]
			return replies, err
		}
		if len(d.unread) > len(d.buf)/2 || len(d.buf) < d.depth*128 {
			d.buf = make([]byte, max(2*len(d.buf), d.depth*128))
		}
		kept := copy(d.buf, d.unread)
		n, err := d.conn.Read(d.buf[kept:])
		if err != nil {
			return nil, err
		}
		d.unread = d.buf[:kept+n]
	}
}

var errShort = errors.New("the replies are not all here")

// measure returns the size of count RESP2 replies, or the first error among them. It does less than
// package resp would, since the load shares its processors with the servers.
func measure(buf []byte, count int) (size int, err error) {
	for ; count > 0; count-- {
		start := size
		for size += len("+\r"); size < len(buf) && buf[size] != '\n'; {
			size++
		}
		if size++; size > len(buf) {
			return 0, errShort
		}
		switch line := buf[start+1 : size-2]; buf[start] {
		case '-':
			return 0, fmt.Errorf("the reply was %s", bytes.Clone(line))
		case '*':
			count += max(0, length(line))
		case '$':
			if n := length(line); n >= 0 {
				size += n + len("\r\n")
			}
		}
	}
	if size > len(buf) {
		return 0, errShort
	}
	return size, nil
}

func length(digits []byte) (n int) {
	if digits[0] == '-' {
		return -1
	}
	for _, digit := range digits {
		n = 10*n + int(digit-'0')
	}
	return n
}
