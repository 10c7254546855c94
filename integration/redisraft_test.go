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

// These are the kinds of fault that Jepsen found in Redis-Raft, the nearest system to ours. One more,
// state lost on failover, is TestEveryKindOfStateSurvivesFailoverRestartAndSnapshot.

func TestAForwardedWriteIsAppliedOnceThoughItsReplyIsLost(t *testing.T) {
	inParallel(t)
	c := testbed.StartFaultyCluster(t, 3)
	for round, lose := range []func(*testbed.Node){c.Drop, (*testbed.Node).Kill} {
		leader := c.Leader()
		follower := c.Others(leader)[0]
		client, witness, key := follower.Dial(), leader.Dial(), fmt.Sprint("count", round)
		client.Must("INCR", key)
		c.Mute(leader, follower)
		testbed.Check(t, client.Send([]string{"INCR", key}))
		leader.Await(func() error {
			if count := witness.Must("GET", key); count.Text == "1" {
				return fmt.Errorf("the count is %v", count)
			}
			return nil
		})
		lose(leader)
		c.Drop(follower)
		c.Heal()
		if reply, err := client.Receive(); err != nil || reply.Int != 2 {
			t.Fatalf("got %v, %v; want 2", reply, err)
		}
		client.Expect("GET "+key, "2")
	}
}

func TestNoSplitBrainAroundAMembershipChange(t *testing.T) {
	inParallel(t)
	c := testbed.StartFaultyCluster(t, 3)
	old := c.Leader()
	rest := testbed.Of(c.Others(old)...)
	c.Isolate(old)
	// Redis-Raft let a leader that was cut off remove all the others, and go on alone.
	var removals []*testbed.Process
	for _, n := range rest.Nodes {
		removal := testbed.NewProcess(t, "remove", testbed.Binary(t), "remove", n.Addr, "--addr", old.Addr)
		removal.Launch()
		removals = append(removals, removal)
	}
	rest.Leader().Dial().Expect("SET owner majority NX", "OK")
	if reply := old.Dial().Do(words("SET owner minority NX")...); reply.Err() == nil {
		t.Fatalf("the node that is cut off replied %v", reply)
	}
	for _, removal := range removals {
		if running := removal.Running(); !running && removal.Wait() == 0 {
			t.Errorf("the node that is cut off removed another: %s", removal.Log())
		}
		removal.Kill()
	}
	c.Heal()
	c.Settle()
	c.MoveLead(old)
	old.Dial().Expect("GET owner", "majority")
}

func TestNoEmptyReadAfterARestart(t *testing.T) {
	inParallel(t)
	for _, c := range []*testbed.Cluster{testbed.Of(testbed.NewNode(t)), testbed.NewCluster(t, 3)} {
		c.Start()
		c.Nodes[0].Dial().Must("SET", "kept", "yes")
		for range 3 {
			c.Kill()
			for _, n := range c.Nodes {
				n.Launch()
			}
			for _, n := range c.Nodes {
				n.Await(func() error { // from the moment that it listens
					reply, err := n.Ask(testbed.Patience, "GET", "kept")
					if err == nil && reply.Text != "yes" {
						t.Fatalf("read %v", reply)
					}
					return err
				})
			}
		}
	}
}

func TestNoStaleReadAfterAnElection(t *testing.T) {
	inParallel(t)
	c := testbed.StartFaultyCluster(t, 3)
	for round := range 3 {
		old := c.Leader()
		stale, fresh := old.Dial(), c.Others(old)[0].Dial()
		stale.Must("SET", "value", "old")
		stale.Expect(fmt.Sprintf("CL.THROTTLE last%d 1 1 3600", round), "[0 2 1 ...")
		old.Pause()
		c.Isolate(old)
		fresh.Must("SET", "value", "new")
		fresh.Expect(fmt.Sprintf("CL.THROTTLE last%d 1 1 3600", round), "[0 2 0 ...")
		// The old leader wakes with these waiting, and with no word of its successor.
		testbed.Check(t, stale.Send(words("GET value"), words("CL.THROTTLE last%d 1 1 3600", round)))
		old.Resume()
		old.Await(func() error {
			if old.Leads() {
				return fmt.Errorf("it still leads")
			}
			return nil
		})
		c.Heal()
		for _, want := range []string{"new", "[1 2 0 "} {
			if reply, err := stale.Receive(); err != nil || (reply.Err() == nil && !strings.HasPrefix(reply.String(), want)) {
				t.Fatalf("got %v, %v; want %s", reply, err, want)
			}
		}
		c.Settle()
	}
}

func TestNoDefiniteErrorForAWriteThatCommitted(t *testing.T) {
	inParallel(t)
	c := testbed.StartFaultyCluster(t, 3)
	leader := c.Leader()
	client := leader.Dial()
	client.Must("SET", "count", "0")
	for _, n := range c.Others(leader) {
		c.Mute(n, leader) // the followers get the write, and the leader never hears so
	}
	reply := client.Do("INCR", "count")
	count := c.Others(leader)[0].Dial().Must("GET", "count").Text
	if !strings.HasPrefix(reply.Text, "UNKNOWN ") && (!strings.HasPrefix(reply.Text, "CLUSTERDOWN ") || count != "0") {
		t.Fatalf("the reply was %v, and the count is %s", reply, count)
	}
	c.Heal()
	c.Settle()
	client.Expect("GET count", count)
}

func TestEachReplyGoesToItsOwnClient(t *testing.T) {
	inParallel(t)
	c := testbed.StartFaultyCluster(t, 3)
	var clients sync.WaitGroup
	done := make(chan struct{})
	defer clients.Wait()
	defer close(done)
	for i := range 24 {
		client := c.Nodes[i%3].Dial()
		clients.Go(func() {
			for call := 0; ; call++ {
				mine := fmt.Sprint(i, ":", call)
				replies, err := client.Exchange([]string{"SET", fmt.Sprint("key", i), mine}, words("ECHO %s", mine), words("GET key%d", i))
				if want := "[OK " + mine + " " + mine + "]"; err != nil || fmt.Sprint(replies) != want {
					t.Errorf("got %v, %v; want %s", replies, err, want)
					return
				}
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}
	for _, n := range slices.Concat(c.Nodes, c.Nodes) {
		c.MoveLead(n)
		for _, through := range c.Nodes { // clients leave with replies on their way
			leaver := through.Dial()
			testbed.Check(t, leaver.Send(words("INCR abandoned")))
			testbed.Check(t, leaver.Close())
		}
		c.Drop(n)
		c.Settle()
	}
}

func TestDiscardLeavesNoTransactionOpen(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	for i, n := range c.Nodes {
		client := n.Dial()
		client.Expect("MULTI", "OK")
		client.Expect("INCR discarded", "QUEUED")
		c.MoveLead(c.Follower())
		client.Expect("DISCARD", "OK")
		client.Expect("INCR after", fmt.Sprint(i+1))
		client.Expect("EXEC", "-ERR EXEC without MULTI")
		client.Expect("EXISTS discarded", "0")

		client.Expect("WATCH watched", "OK") // a watch must not be forgotten in a change of leader
		c.MoveLead(c.Follower())
		n.Dial().Must("INCR", "watched")
		if got := fmt.Sprint(client.Pipeline(words("MULTI"), words("INCR discarded"), words("EXEC"))); got != "[OK QUEUED nil]" {
			t.Fatalf("got %s", got)
		}
	}
}

func TestAHealthyClusterNeverSaysThatItHasNoLeader(t *testing.T) {
	inParallel(t)
	c := testbed.StartFaultyCluster(t, 3)
	load := startTraffic(t, c.Nodes...)
	for _, n := range slices.Concat(c.Nodes, c.Nodes) {
		c.Drop(n)
		load.flows()
	}
	c.Delay(5 * time.Millisecond)
	load.chargedOnce(c.Nodes[0])
}

func TestKillsAroundSnapshotsLoseNothing(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3, oftenSnapshots...)
	steady := c.Nodes[0]
	writeEveryKind(steady)
	load := startTraffic(t, steady)
	client := steady.Dial()
	for round := range 6 {
		victim := c.Nodes[1+round%2]
		before := victim.Snapshot()
		victim.Await(func() error { // it dies as it finishes a snapshot and cuts its log
			if client.Must("SET", "padding", fmt.Sprintf("%08000d", ids.Add(1))); victim.Snapshot() == before {
				return fmt.Errorf("no snapshot after %s", before)
			}
			return nil
		})
		victim.Kill()
		pad(client)
		victim.Launch() // and again as it is sent one
		victim.AwaitListening(victim.Addr)
		time.Sleep(time.Duration(round) * 10 * time.Millisecond)
		victim.Restart()
		c.Settle()
	}
	readEveryCopy(t, c)
	load.chargedOnce(steady)
}
