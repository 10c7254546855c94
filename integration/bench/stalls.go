package main

import (
	"fmt"
	"regexp"
	"time"

	"sluice/internal/testbed"
)

const (
	stallTarget = 50 * time.Millisecond
	stallDepth  = 8
)

type stallsCommand struct {
	Keys   int            `default:"1000000" help:"Keys that are added, expire, are saved or are sent to a follower."`
	Rate   float64        `default:"50000" help:"Calls a second, which arrive on a fixed schedule."`
	Events *regexp.Regexp `default:"." help:"Run only the events whose name matches this regular expression."`
}

// An event prepares a system, and returns the load during which the event happens.
type event struct {
	name    string
	prepare func(t testbed.T) (*system, load)
}

func (c *stallsCommand) Run(t testbed.T) error {
	printHeader("Event", "System", "Seconds", "p50 ms", "p99 ms", "Worst ms", "Target")
	for _, e := range []event{
		{"none", c.calm(inMemory)}, {"none", c.calm(atLeader)},
		{"growth", c.growth(inMemory)}, {"growth", c.growth(atLeader)},
		{"expiry", c.expiry(inMemory)}, {"expiry", c.expiry(atLeader)},
		{"snapshot", c.snapshot}, {"catch-up", c.catchUp},
	} {
		if !c.Events.MatchString(e.name) {
			continue
		}
		apart(t, e.name, func(t testbed.T) {
			s, during := e.prepare(t)
			// A connection has one pipeline in flight, so there are enough to keep sending through a stall.
			during.depth, during.rate, during.connections = stallDepth, c.Rate, int(c.Rate*stallTarget.Seconds())/stallDepth+1
			o := during.run(t, s)
			worst := quantile(o.latencies, 1)
			printRow(e.name, s.name, figure(o.elapsed.Seconds()), millis(quantile(o.latencies, 0.5)), millis(quantile(o.latencies, 0.99)),
				millis(worst), fmt.Sprintf("%v, %s", stallTarget, verdict(worst <= stallTarget)))
		})
	}
	fmt.Printf("\n%d keys; %.0f calls a second in pipelines of %d, each timed from when it was due.\n", c.Keys, c.Rate, stallDepth)
	return nil
}

// calm shows what the machine alone adds.
func (c *stallsCommand) calm(start setup) func(testbed.T) (*system, load) {
	return func(t testbed.T) (*system, load) {
		return start(&lab{t: t}), load{work: throttle, calls: int64(c.Keys / 4)}
	}
}

func (c *stallsCommand) growth(start setup) func(testbed.T) (*system, load) {
	return func(t testbed.T) (*system, load) {
		return start(&lab{t: t}), load{work: over(0, throttle), calls: int64(c.Keys)}
	}
}

func (c *stallsCommand) expiry(start setup) func(testbed.T) (*system, load) {
	return func(t testbed.T) (*system, load) {
		s := start(&lab{t: t})
		const slowestFill = 150_000 // keys a second
		moment := time.Now().Add(time.Second + time.Duration(c.Keys)*time.Second/slowestFill)
		fill(t, s, workload{name: "SET", call: commands(fmt.Sprintf("SET doom:%s 1 PXAT %d", keySlot, moment.UnixMilli()))}, c.Keys)
		if time.Now().After(moment) {
			t.Fatalf("the keys expired before all were written")
		}
		time.Sleep(time.Until(moment) - time.Second/2)
		const callers = 1000
		return s, load{work: over(callers, throttle), while: func() {
			s.node.Await(func() error {
				if keys := s.node.Keys(); keys > callers {
					return fmt.Errorf("%d keys are left", keys)
				}
				return nil
			})
		}}
	}
}

// snapshot lasts until every node has saved one. The calls themselves bring that about.
func (c *stallsCommand) snapshot(t testbed.T) (*system, load) {
	cluster := testbed.StartCluster(t, 3, "--snapshot-after", "8MB")
	s := leaderOf(cluster)
	fill(t, s, throttle, c.Keys)
	return s, load{work: over(c.Keys, throttle), while: func() {
		for range 2 { // the first may have been under way
			var before []string
			for _, n := range cluster.Nodes {
				before = append(before, n.Snapshot())
			}
			for i, n := range cluster.Nodes {
				for deadline := time.Now().Add(5 * time.Minute); n.Snapshot() == before[i]; time.Sleep(100 * time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatalf("%s took no snapshot", n.Addr)
					}
				}
			}
		}
	}}
}

func (c *stallsCommand) catchUp(t testbed.T) (*system, load) {
	cluster := testbed.StartCluster(t, 3, "--snapshot-after", "8MB")
	fill(t, leaderOf(cluster), throttle, c.Keys)
	cluster.Settle()
	follower := cluster.Follower()
	follower.Wipe()
	return leaderOf(cluster), load{work: over(c.Keys, throttle), while: func() {
		cluster.Start()
		cluster.Settle()
		awaitKeys(follower, c.Keys)
	}}
}
