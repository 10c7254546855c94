package integration_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/testbed"
)

// The pauses that these tests cause are measured by the benchmark's failover command.

func TestClientsOfOtherNodesDoNotNoticeALostLeader(t *testing.T) {
	for name, fault := range map[string]struct{ strike, mend func(*testbed.Node) }{
		"killed":  {(*testbed.Node).Kill, (*testbed.Node).Start},
		"frozen":  {(*testbed.Node).Pause, (*testbed.Node).Resume},
		"stopped": {(*testbed.Node).Term, (*testbed.Node).Start},
	} {
		t.Run(name, func(t *testing.T) {
			inParallel(t)
			c := testbed.StartCluster(t, 3)
			for range 3 {
				leader := c.Leader()
				load := startTraffic(t, c.Others(leader)...)
				fault.strike(leader)
				load.flows()
				fault.mend(leader)
				c.Settle()
				load.chargedOnce(leader)
			}
		})
	}
}

func TestARollingRestartGivesNoErrorOnTheNodesThatAreUp(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3, oftenSnapshots...)
	for _, n := range slices.Concat(c.Nodes, c.Nodes) {
		load := startTraffic(t, c.Others(n)...)
		n.Term()
		load.flows()
		n.Start()
		load.chargedOnce(n)
	}
}

func TestSIGTERMHandsOverAndAnswersWhatWasRead(t *testing.T) {
	inParallel(t)
	// With this timeout, a leader that only left would cause errors before an election began.
	c := testbed.StartCluster(t, 3, "--election-timeout", "1s")
	leader := c.Leader()
	held := leader.Dial()
	held.Must(words("CL.LEAKY slow 5 1 55s")...)
	testbed.Check(t, held.Send(words("CL.LEAKY slow 5 1 55s BLOCK"), words("INCR behind")))
	awaitStat(leader, "held_replies", 1)

	var answered [8]int64
	var clients sync.WaitGroup
	for i := range answered {
		client := leader.Dial()
		clients.Go(func() {
			for {
				replies, err := client.Exchange(slices.Repeat([][]string{words("INCR count:%d", i)}, 10)...)
				for _, reply := range replies {
					answered[i] = max(answered[i], reply.Int)
					if reply.Err() != nil {
						t.Errorf("a call that was read got %v", reply)
					}
				}
				if err != nil {
					return
				}
			}
		})
	}
	load := startTraffic(t, c.Others(leader)...)
	leader.Term()
	if !slices.ContainsFunc(c.Nodes, (*testbed.Node).Leads) {
		t.Error("no node leads at the moment that the leader has left")
	}
	clients.Wait()

	if reply, err := held.Receive(); err != nil || reply.Err() == nil {
		t.Errorf("an unfinished BLOCK got %v, %v; want an error reply", reply, err)
	}
	if reply, err := held.Receive(); err != nil || reply.Int != 1 {
		t.Errorf("the call behind it got %v, %v", reply, err)
	}
	survivor := c.Leader()
	for i, count := range answered {
		survivor.Dial().Expect(fmt.Sprintf("INCRBY count:%d 0", i), fmt.Sprint(count))
	}
	load.chargedOnce(survivor)
}

func TestFullLoadCausesNoElection(t *testing.T) {
	alone(t)
	c := testbed.StartCluster(t, 3)
	c.Settle()
	leader := c.Leader()
	term := leader.Stat("raft_term")
	args := words("-p %s -q -c 50 -P 128 -r 100000 -n 1500000 CL.THROTTLE user:__rand_int__ 1000000 1 3600", testbed.Port(leader.Addr))
	if output, code := testbed.Exec(t, testbed.Redis88.Tool(t, "redis-benchmark"), args...); code != 0 {
		t.Fatalf("code %d: %s", code, output)
	}
	if now := c.Leader().Stat("raft_term"); now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

func TestARunawayScriptCausesNoElection(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	c.Settle()
	leader := c.Leader()
	term := leader.Stat("raft_term")
	load := startTraffic(t, c.Nodes...)
	if got := c.Follower().Dial().Do("EVAL", "while true do end", "0").String(); !strings.HasPrefix(got, "-ERR ") {
		t.Errorf("got %s", got)
	}
	load.chargedOnce(leader)
	if now := c.Leader().Stat("raft_term"); now != term {
		t.Errorf("the term went from %d to %d", term, now)
	}
}

func TestOneWrongClockNeitherRefillsNorFreezesALimit(t *testing.T) {
	for name, skews := range map[string][]time.Duration{
		"ahead": {time.Hour}, "behind": {-time.Hour}, "stepping": {0, time.Hour, -time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			inParallel(t)
			c := testbed.NewFaultyCluster(t, 3)
			wrong, sound := c.Nodes[0], c.Nodes[1]
			c.SetSkew(wrong, skews[0])
			c.Start()
			client := sound.Dial()
			client.Expect("CL.THROTTLE slow 0 1 1800", "[0 ...")
			check := func() {
				t.Helper()
				for range 3 { // a quick limit goes on refilling
					sound.Await(func() error { return admitted(client.Must(words("CL.THROTTLE quick 0 1 0.1")...)) })
				}
				if reply := client.Must(words("CL.THROTTLE slow 0 1 1800")...).Ints(); reply[0] != 1 || reply[3] < 1500 || reply[3] > 1800 {
					t.Fatalf("a limit that refills in half an hour replied %v", reply)
				}
				if off := time.Since(time.Unix(client.Must("EVAL", "return redis.call('TIME')[1] + 0", "0").Int, 0)); off.Abs() > time.Minute {
					t.Fatalf("the cluster's time is off by %v", off)
				}
			}
			for _, skew := range skews {
				c.MoveLead(wrong)
				c.SetSkew(wrong, skew)
				check()
				c.MoveLead(sound)
				check()
			}
			c.Nodes[2].Kill() // the wrong clock is now one of two
			c.MoveLead(wrong)
			check()
		})
	}
}

func TestOrderlyStopsAndHandoversLogNoWarning(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3, "--election-timeout", "1s")
	load := startTraffic(t, c.Nodes...)
	c.MoveLead(c.Follower())
	load.chargedOnce(c.Leader())
	quiet := func(n *testbed.Node) {
		for line := range strings.Lines(n.Log()) {
			// Those that stay do say that another node is gone.
			if !strings.Contains(line, "level=INFO") && !strings.Contains(line, `msg="cannot reach a node"`) {
				t.Errorf("%s logged %s", n.Addr, line)
			}
		}
	}
	for _, next := range []func() *testbed.Node{c.Follower, c.Leader, func() *testbed.Node { return c.Others(nil)[0] }} {
		n := next()
		n.Term()
		quiet(n)
	}
	lone := testbed.StartNode(t)
	lone.Term()
	quiet(lone)
}
