// Package cluster is the durable engine: Raft, forwarding, membership and cluster time. A lone
// durable node is a cluster of one. The rules of replication itself are in package replica.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"sluice/cluster/clock"
	"sluice/cluster/disk"
	"sluice/cluster/peer"
	"sluice/cluster/replica"
	"sluice/internal/combine"
	"sluice/resp/command"
)

// Node is one member of a cluster, and a command.Engine.
type Node struct {
	config      Config
	logger      *slog.Logger
	credentials peer.Credentials
	source      *clock.Source
	directory   *disk.Directory
	machine     *replica.Machine
	submissions combine.Queue

	identity  atomic.Pointer[disk.Identity]
	consensus atomic.Pointer[consensus] // nil until the node has a cluster
	waiting   atomic.Pointer[string]    // why it has none yet

	neighbours neighbours
	forwarder  forwarder
	followers  followers

	leaderChanged replica.Signal
	leaderChanges atomic.Uint64
	handingOver   atomic.Int32 // while above 0, no epoch is opened
	leaving       atomic.Bool
	replayedUntil atomic.Uint64 // messages in entries up to here are old
	changeMu      sync.Mutex    // one membership change or handover at a time

	ctx     context.Context
	stop    context.CancelCauseFunc
	stopped chan struct{}
}

// Open locks and reads the data directory, and starts the node. It returns before the node has a
// leader, or even a cluster, since finding those needs the caller to pass peers to ServePeer.
func Open(config Config) (*Node, error) {
	directory, err := disk.Lock(config.DataDir)
	if err != nil {
		return nil, err
	}
	n := &Node{
		config: config, logger: config.Logger, directory: directory, source: clock.NewSource(), stopped: make(chan struct{}),
		credentials: peer.Credentials{Secret: config.Secret, TLS: config.TLS, Dial: config.Dial},
	}
	n.source.Skew, n.forwarder.boot = config.Skew, rand.Uint64()
	n.replayedUntil.Store(math.MaxUint64)
	n.machine = replica.New(replica.Config{
		Settings: config.Settings, Uptime: n.source, Observer: config.Observer,
		Lease: config.ElectionTimeout / leaseDivisor, CommitTimeout: config.callTimeout() - 2*tickInterval,
		Receivers: n.receivers, Deliver: n.deliver,
	})
	contents, err := directory.Inspect(n.machine.Restore, func(entry *raft.Log) error { return replica.CheckEntry(entry.Data) })
	if err == nil {
		err = n.checkAddresses(&contents)
	}
	if err != nil {
		return nil, errors.Join(err, directory.Unlock())
	}
	n.identity.Store(new(contents.Identity))
	n.setWaiting("it is starting")
	config.Hub.Changed = n.announceInterest
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	go func() {
		defer close(n.stopped)
		n.stop(n.run(&contents))
	}()
	return n, nil
}

// Failed is closed when the node cannot go on, or is closed. Err then says why.
func (n *Node) Failed() <-chan struct{} { return n.ctx.Done() }

// Err returns what stopped the node.
func (n *Node) Err() error { return context.Cause(n.ctx) }

// Close stops the node. It gives up on a disk that hangs.
func (n *Node) Close() error {
	n.stop(net.ErrClosed)
	ctx, cancel := context.WithTimeout(context.Background(), raftTimeout)
	defer cancel()
	return within(ctx, func() (err error) {
		<-n.stopped
		if c := n.consensus.Load(); c != nil {
			err = c.close()
		}
		return errors.Join(err, n.directory.Unlock())
	})
}

// within waits for a call that has no deadline of its own, such as a Raft future's.
func within(ctx context.Context, call func() error) error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// sleep waits for a time or a signal, and reports whether ctx is still live.
func sleep(ctx context.Context, duration time.Duration, signal <-chan struct{}) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-signal:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (n *Node) every(interval time.Duration, job func()) {
	for sleep(n.ctx, interval, nil) {
		job()
	}
}

// run finds the node's cluster, and then serves until the node stops.
func (n *Node) run(contents *disk.Contents) error {
	if err := n.checkCluster(contents); err != nil {
		return err
	}
	c, err := n.startConsensus(contents)
	if err != nil {
		return err
	}
	n.consensus.Store(c)
	n.watchNeighbours(c)
	go n.lead(c) // these wait on Raft's futures, which may never answer once it has stopped
	go n.every(tickInterval, func() { n.compact(c) })
	go n.keepMembership(c)
	var jobs sync.WaitGroup
	jobs.Go(n.follow)
	jobs.Go(func() { n.every(reclaimInterval, n.machine.Reclaim) })
	jobs.Go(func() { n.every(tickInterval, n.forwarder.expire) })
	jobs.Go(func() { n.every(tickInterval, func() { n.tick(c) }) })
	jobs.Wait()
	return nil
}

func (n *Node) tick(c *consensus) {
	if trouble := c.log.Trouble(); trouble != nil {
		n.resign()
		if !c.troubled {
			n.logger.Error("this node takes no part in the cluster until its disk works", "error", trouble)
		}
		c.troubled = true
	} else if c.troubled {
		c.troubled = false
		n.logger.Info("the disk works again")
	}
	n.machine.Tick()
	n.watchNeighbours(c)
	n.machine.Steer(n.walls(c))
}

// ServePeer takes a connection from another node or an operator's command.
func (n *Node) ServePeer(raw net.Conn) {
	conn, hello, err := n.credentials.Accept(raw, n.admitPeer)
	if err != nil {
		n.logger.Debug("refused a peer", "from", raw.RemoteAddr().String(), "error", err)
		return
	}
	if hello.Purpose == peer.Raft {
		n.consensus.Load().transport.streams.arrive(conn)
		return
	}
	defer context.AfterFunc(n.ctx, func() { _ = conn.Close() })()
	defer func() { _ = conn.Close() }()
	if hello.Purpose == peer.Forward {
		n.serveFollower(conn)
	} else {
		n.serveControl(conn)
	}
}

func (n *Node) admitPeer(hello peer.Hello) error {
	identity, c := n.identity.Load(), n.consensus.Load()
	switch {
	case hello.Purpose == peer.Control:
		return nil
	case hello.Purpose != peer.Raft && hello.Purpose != peer.Forward:
		return fmt.Errorf("unknown purpose %q", hello.Purpose)
	case c == nil:
		return errors.New("the node there has no cluster yet")
	case n.solitary(c):
		return errSolitary
	case hello.Cluster != identity.Cluster:
		return errors.New("the node there belongs to another cluster")
	case hello.To != identity.Node:
		return errors.New("the node there has another id: its data directory was replaced")
	}
	return nil
}

func (n *Node) connect(ctx context.Context, purpose peer.Purpose, to disk.Member) (net.Conn, error) {
	return n.credentials.Connect(ctx, to.Address, peer.Hello{Purpose: purpose, Cluster: n.identity.Load().Cluster, To: to.ID})
}

func (n *Node) self() disk.Member {
	return disk.Member{ID: n.identity.Load().Node, Address: n.config.Address}
}

func (n *Node) setWaiting(reason string) {
	if old := n.waiting.Swap(&reason); old != nil && *old != reason {
		n.logger.Info("waiting to form a cluster", "reason", reason)
	}
}

// Status describes the node.
func (n *Node) Status() command.Status {
	status := command.Status{Mode: command.ModeRaft, Problem: n.problem(), LeaderChanges: n.leaderChanges.Load()}
	n.machine.Describe(&status)
	self := command.Member{ID: n.self().ID, Address: n.config.Address, Self: true, Reachable: true}
	c, listed := n.consensus.Load(), false
	if c != nil {
		leader, _ := n.leader(c)
		status.Term, self.Applied, self.Leader = c.raft.CurrentTerm(), c.raft.AppliedIndex(), leader.ID == self.ID
		for _, server := range c.members() {
			member := self
			if string(server.ID) == self.ID {
				listed = true
			} else {
				heard, reachable := n.heardFrom(server)
				member = command.Member{
					ID: string(server.ID), Address: string(server.Address),
					Leader: string(server.ID) == leader.ID, Reachable: reachable, Applied: heard.Applied,
				}
			}
			member.Voter = server.Suffrage == raft.Voter
			status.Members = append(status.Members, member)
		}
	}
	if !listed {
		status.Members = append(status.Members, self)
	}
	return status
}

// problem says why the node cannot serve, if it cannot.
func (n *Node) problem() string {
	if _, leading, _ := n.machine.Leading(); leading || n.forwarder.link.Load() != nil {
		return ""
	}
	c := n.consensus.Load()
	if c == nil {
		return "the node has no cluster yet: " + *n.waiting.Load()
	}
	if trouble := c.log.Trouble(); trouble != nil {
		return trouble.Error()
	}
	return "no leader can be reached; a majority of the nodes must be up and connected"
}
