package integration_test

import (
	"testing"

	"sluice/internal/testbed"
)

func TestMessagesCrossNodesOnceAndAreNeverReplayed(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	subscribe := func(n *testbed.Node) *testbed.Client {
		client := n.Dial()
		client.Expect("SUBSCRIBE news", "[subscribe news 1]")
		return client
	}
	hears := func(subscribers []*testbed.Client, message string) {
		t.Helper()
		for _, subscriber := range subscribers {
			if reply, err := subscriber.Receive(); err != nil || reply.String() != "[message news "+message+"]" {
				t.Fatalf("got %v, %v; want %s", reply, err, message)
			}
		}
	}
	leader := c.Leader()
	followers := c.Others(leader)
	subscribers := []*testbed.Client{subscribe(followers[0]), subscribe(followers[1]), subscribe(leader)}
	for _, n := range c.Nodes {
		n.Dial().Expect("PUBLISH news "+n.Addr, "3")
		hears(subscribers, n.Addr)
	}

	leader.Kill()
	followers[0].Dial().Must("EVAL", "return redis.call('PUBLISH', 'news', 'failover')", "0")
	hears(subscribers[:2], "failover")

	leader.Launch() // it reads all those messages from its log again
	leader.AwaitListening(leader.Addr)
	subscribers[2] = subscribe(leader)
	c.Settle()
	followers[1].Dial().Must("PUBLISH", "news", "last")
	hears(subscribers, "last")
}
