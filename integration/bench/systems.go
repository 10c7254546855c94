package main

import (
	"fmt"
	"strings"
	"time"

	"sluice/internal/testbed"
)

// A system is a running set of servers, and the one that clients call.
type system struct {
	name      string
	addr      string
	node      *testbed.Node      // at addr, if that is sluice
	processes []*testbed.Process // the one at addr first
	// after, if set, follows each pipeline and is not counted.
	after []string
	// nudge, if set, is called when a load has made no progress for a moment. A Redis replica reports
	// a sync only when it is next asked, or once a second, so Redis would idle when every connection waits.
	nudge func()
}

// cpu is the processor time that the servers have used.
func (s *system) cpu() (total time.Duration) {
	for _, p := range s.processes {
		cpu, _ := p.Usage()
		total += cpu
	}
	return total
}

// prepare runs a workload's setup.
func (s *system) prepare(t testbed.T, w workload) {
	const piece = 1000
	client := testbed.Dial(t, s.addr)
	for from := 0; from < len(w.setup); from += piece {
		for _, reply := range client.Pipeline(w.setup[from:min(from+piece, len(w.setup))]...) {
			testbed.Check(t, reply.Err())
		}
	}
}

// A lab starts the servers of one measurement. Two sides that need the same Redis or cluster share it.
type lab struct {
	t       testbed.T
	redis   *testbed.Redis
	cluster *testbed.Cluster
}

// A setup starts a system.
type setup func(*lab) *system

func nodeSystem(name string, called *testbed.Node, others ...*testbed.Node) *system {
	s := &system{name: name, addr: called.Addr, node: called, processes: []*testbed.Process{called.Process}}
	for _, n := range others {
		s.processes = append(s.processes, n.Process)
	}
	return s
}

func inMemory(l *lab) *system { return nodeSystem("memory", testbed.StartNode(l.t, "--memory")) }

// uncounted keeps no metrics, since it has no page to show them on.
func uncounted(l *lab) *system {
	return nodeSystem("memory, --http off", testbed.StartNode(l.t, "--memory", "--http", "off"))
}

func oneNode(l *lab) *system { return nodeSystem("one durable node", testbed.StartNode(l.t)) }

func (l *lab) threeNodes() *testbed.Cluster {
	if l.cluster == nil {
		l.cluster = testbed.StartCluster(l.t, 3)
	}
	return l.cluster
}

func leaderOf(c *testbed.Cluster) *system {
	leader := c.Leader()
	return nodeSystem("three nodes", leader, c.Others(leader)...)
}

func atLeader(l *lab) *system { return leaderOf(l.threeNodes()) }

func atFollower(l *lab) *system {
	follower := l.threeNodes().Follower()
	return nodeSystem("three nodes, through a follower", follower, l.cluster.Others(follower)...)
}

func oneRedis(l *lab) *system {
	if l.redis == nil {
		l.redis = testbed.StartRedis(l.t, testbed.Redis88)
	}
	return &system{name: "Redis", addr: l.redis.Addr, processes: []*testbed.Process{l.redis.Process}}
}

func proxy(l *lab) *system {
	redis := oneRedis(l)
	s := nodeSystem("proxy", testbed.StartNode(l.t, "--redis", "redis://"+redis.addr))
	s.processes = append(s.processes, redis.processes...)
	return s
}

// replicatedRedis is Redis at its most durable: a reply is used once it is on the disks of the primary and a replica.
func replicatedRedis(l *lab) *system {
	durable := []string{"--appendonly", "yes", "--appendfsync", "always"}
	primary := testbed.StartRedis(l.t, testbed.Redis88, durable...)
	s := &system{
		name: "replicated Redis", addr: primary.Addr, processes: []*testbed.Process{primary.Process},
		after: strings.Fields("WAITAOF 1 1 0"),
	}
	for range 2 {
		replica := testbed.StartRedis(l.t, testbed.Redis88, append(durable, "--replicaof", "127.0.0.1", testbed.Port(primary.Addr))...)
		s.processes = append(s.processes, replica.Process)
	}
	s.nudge = func() {
		if conn, err := testbed.Connect(primary.Addr, time.Second); err == nil {
			_ = conn.Send(commands("SET nudge 1", "WAITAOF 1 1 0")...) // a failed Redis shows in the load
			time.Sleep(time.Millisecond)
			_ = conn.Close()
		}
	}
	client := primary.Dial()
	client.Must("SET", "ready", "1")
	testbed.Eventually(l.t, func() error {
		s.nudge()
		if synced := client.Must("WAITAOF", "1", "2", "50"); synced.String() != "[1 2]" {
			return fmt.Errorf("WAITAOF replied %v", synced)
		}
		return nil
	})
	return s
}
