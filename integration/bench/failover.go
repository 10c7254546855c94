package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"sluice/internal/testbed"
)

type failoverCommand struct {
	Pauses   pausesCommand   `cmd:"" default:"withargs" help:"Pauses and errors over many kills, freezes and stops of the leader (the default)."`
	Sentinel sentinelCommand `cmd:"" help:"The same kill and partition against sluice and against Redis with Sentinel."`
}

// go-redis would report each connection that a fault breaks.
func init() { logging.Disable() }

// callers are go-redis clients that never resend. Each makes one call, rests a millisecond, and makes the next.
type callers struct {
	admitted, refused, errors atomic.Int64
	longest                   atomic.Int64 // nanoseconds between two of one client's replies
	stopped                   atomic.Bool
	running                   sync.WaitGroup
	replies                   []*atomic.Int64
}

func direct(addr string) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, DialerRetries: 1})
}

// add starts a caller, and closes its client when it stops.
func (c *callers) add(client *redis.Client, command []string) {
	args := make([]any, len(command))
	for i, arg := range command {
		args[i] = arg
	}
	replies := new(atomic.Int64)
	c.replies = append(c.replies, replies)
	c.running.Go(func() {
		defer func() { _ = client.Close() }()
		for last := time.Now(); !c.stopped.Load(); time.Sleep(time.Millisecond) {
			reply, err := client.Do(context.Background(), args...).Int64Slice()
			switch {
			case err != nil:
				c.errors.Add(1)
				continue
			case reply[0] == 0:
				c.admitted.Add(1)
			default:
				c.refused.Add(1)
			}
			for gap, seen := int64(time.Since(last)), c.longest.Load(); gap > seen && !c.longest.CompareAndSwap(seen, gap); {
				seen = c.longest.Load()
			}
			last = time.Now()
			replies.Add(1)
		}
	})
}

// served waits until each caller has had some more replies.
func (c *callers) served(t testbed.T) {
	for i, replies := range c.replies {
		goal := replies.Load() + 20
		testbed.Eventually(t, func() error {
			if replies.Load() < goal {
				return fmt.Errorf("caller %d gets no replies", i)
			}
			return nil
		})
	}
}

func (c *callers) stop() {
	c.stopped.Store(true)
	c.running.Wait()
}

func (c *callers) pause() time.Duration { return time.Duration(c.longest.Load()) }

type pausesCommand struct {
	Trials int `default:"100" help:"How many times each fault strikes."`
}

func (c *pausesCommand) Run(t testbed.T) error {
	printHeader("The leader gets", "Trials", "Median pause ms", "p90", "p99", "Longest", "Target at p99", "Calls", "Errors", "Charges lost or repeated")
	for _, fault := range []struct {
		name         string
		strike, mend func(*testbed.Node)
		target       time.Duration
	}{
		{"kill -9", (*testbed.Node).Kill, (*testbed.Node).Start, time.Second},
		{"SIGSTOP", (*testbed.Node).Pause, (*testbed.Node).Resume, time.Second},
		{"SIGTERM", (*testbed.Node).Term, (*testbed.Node).Start, 200 * time.Millisecond},
	} {
		apart(t, fault.name, func(t testbed.T) {
			cluster := testbed.StartCluster(t, 3)
			var pauses []time.Duration
			var calls, failures, miscounted int64
			for trial := range max(1, c.Trials) {
				leader, clients := cluster.Leader(), &callers{}
				t.Cleanup(clients.stop)
				const limit = 1_000_000
				command := commands(fmt.Sprintf("CL.THROTTLE trial:%d %d 1 3600", trial, limit-1))[0]
				for _, n := range slices.Repeat(cluster.Others(leader), 6) {
					clients.add(direct(n.Addr), command)
				}
				clients.served(t)
				fault.strike(leader)
				clients.served(t)
				clients.stop()
				fault.mend(leader)
				cluster.Settle()

				peek, err := leader.Ask(testbed.Patience, append(command, "0")...)
				testbed.Check(t, err)
				off := limit - peek.Items[2].Int - clients.admitted.Load()
				pauses, miscounted = append(pauses, clients.pause()), miscounted+max(off, -off)
				calls, failures = calls+clients.admitted.Load(), failures+clients.errors.Load()
			}
			slices.Sort(pauses)
			printRow(fault.name, fmt.Sprint(len(pauses)), millis(quantile(pauses, 0.5)), millis(quantile(pauses, 0.9)), millis(quantile(pauses, 0.99)),
				millis(quantile(pauses, 1)), fmt.Sprintf("%v, %s", fault.target, verdict(quantile(pauses, 0.99) < fault.target)),
				fmt.Sprint(calls), fmt.Sprint(failures), fmt.Sprint(miscounted))
		})
	}
	fmt.Println("\nTwelve clients call the two followers. A trial's pause is the longest that any of them went without a reply.")
	return nil
}
