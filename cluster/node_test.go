package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/redis/go-redis/v9"

	"sluice/cluster/disk"
	"sluice/cluster/peer"
	"sluice/internal/testbed"
	"sluice/resp/command"
	"sluice/resp/server"
)

// testNode is a node in this process, on a real port and a real disk.
type testNode struct {
	*Node
	config Config
	client *redis.Client
	stop   func()
	hold   atomic.Pointer[chan struct{}] // if set, writes to the log wait for it
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestNodes(t *testing.T, count int) (nodes []*testNode) {
	var peers []string
	for range count {
		peers = append(peers, testbed.FreeAddr(t))
	}
	slices.Sort(peers)
	for _, address := range peers {
		n := &testNode{client: redis.NewClient(&redis.Options{Addr: address, MaxRetries: -1, ReadTimeout: time.Minute})}
		n.config = Config{
			DataDir: t.TempDir(), Address: address, Peers: peers, ElectionTimeout: 2 * DefaultElectionTimeout,
			SnapshotAfter: DefaultSnapshotAfter, Observer: command.Unobserved{}, Logger: slog.New(slog.DiscardHandler),
			BeforeWrite: func() error {
				if hold := n.hold.Load(); hold != nil {
					<-*hold
				}
				return nil
			},
		}
		t.Cleanup(func() { must(t, n.client.Close()) })
		nodes = append(nodes, n)
	}
	return nodes
}

func (n *testNode) start(t *testing.T) {
	listener, err := net.Listen("tcp", n.config.Address)
	must(t, err)
	n.config.Hub = command.NewHub()
	node, err := Open(n.config)
	must(t, err)
	clients := server.New(server.Config{
		Peer: node.ServePeer, Backend: &command.Frontend{Engine: node, Hub: n.config.Hub, Observer: command.Unobserved{}},
	})
	go func() { _ = clients.Serve(listener) }()
	var stopped bool
	n.Node, n.stop = node, func() {
		if !stopped {
			stopped = true
			must(t, errors.Join(clients.Shutdown(context.Background()), node.Close()))
			_ = listener.Close()
		}
	}
	t.Cleanup(n.stop)
}

func awaitLeader(t *testing.T, nodes []*testNode) (leader *testNode, followers []*testNode) {
	testbed.Eventually(t, func() error {
		leader, followers = nil, nil
		for _, n := range nodes {
			if _, leading, _ := n.machine.Leading(); leading {
				leader = n
			} else if n.forwarder.link.Load() != nil {
				followers = append(followers, n)
			}
		}
		if leader == nil || len(followers) != len(nodes)-1 {
			return errors.New("not every node serves")
		}
		return nil
	})
	return leader, followers
}

func startThree(t *testing.T) (leader *testNode, followers []*testNode) {
	t.Parallel()
	nodes := newTestNodes(t, 3)
	for _, n := range nodes {
		n.start(t)
	}
	return awaitLeader(t, nodes)
}

func awaitWaiting(t *testing.T, n *testNode, cause string) {
	testbed.Eventually(t, func() error {
		if problem := n.problem(); n.consensus.Load() != nil || !strings.Contains(problem, cause) {
			return fmt.Errorf("the problem is %q, want %q", problem, cause)
		}
		return nil
	})
}

func TestFoundingNeedsEveryPeer(t *testing.T) {
	t.Parallel()
	nodes := newTestNodes(t, 3)
	nodes[0].start(t)
	nodes[1].start(t)
	awaitWaiting(t, nodes[0], nodes[2].config.Address)
	nodes[2].config.Peers = nodes[2].config.Peers[1:]
	nodes[2].start(t)
	awaitWaiting(t, nodes[0], "the same --peers")
	nodes[2].stop()
	nodes[2].config.Peers = nodes[0].config.Peers
	nodes[2].start(t)
	awaitLeader(t, nodes)
}

func TestNewNodeAdoptsAListThatNamesIt(t *testing.T) {
	t.Parallel()
	nodes := newTestNodes(t, 3)
	founders := make([]disk.Member, len(nodes))
	for i, n := range nodes {
		founders[i] = disk.Member{ID: command.NewID(), Address: n.config.Address}
	}
	// The first has founded, the second has not heard yet, and the third is gone.
	for i, identity := range []disk.Identity{found(founders[0].ID, slices.Clone(founders)...), {Node: founders[1].ID}} {
		directory, err := disk.Lock(nodes[i].config.DataDir)
		must(t, err)
		log, err := directory.OpenLog(nil)
		must(t, err)
		must(t, errors.Join(log.Close(), directory.SaveIdentity(identity), directory.Unlock()))
		nodes[i].start(t)
	}
	awaitLeader(t, nodes[:2])
}

func TestNodeStartedAloneTakesNoJoiner(t *testing.T) {
	t.Parallel()
	nodes := newTestNodes(t, 2)
	nodes[0].config.Peers = nil
	nodes[0].start(t)
	awaitLeader(t, nodes[:1])
	nodes[1].start(t)
	awaitWaiting(t, nodes[1], "restart it with --peers")
}

func TestHandshakeChecksNodeAndCluster(t *testing.T) {
	leader, _ := startThree(t)
	identity := leader.identity.Load()
	for cause, hello := range map[string]peer.Hello{
		"another id":      {Purpose: peer.Raft, Cluster: identity.Cluster, To: "old"},
		"another cluster": {Purpose: peer.Forward, Cluster: "other", To: identity.Node},
	} {
		if _, err := new(peer.Credentials).Connect(t.Context(), leader.config.Address, hello); !refused(err) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want a refusal about %q, got %v", cause, err)
		}
	}
}

// The leader sends an entry while it writes it, and Raft takes that for two copies once one follower
// has it. Nothing may act on such a commit.
func TestNoCommitBeforeTheLeadersOwnWrite(t *testing.T) {
	leader, followers := startThree(t)
	followers[1].stop()
	must(t, leader.client.Set(t.Context(), "k", 1, 0).Err())
	hold, c := make(chan struct{}), followers[0].consensus.Load()
	leader.hold.Store(&hold)
	before := leader.consensus.Load().raft.LastIndex()
	answered := make(chan error, 1)
	go func() { answered <- leader.client.Incr(t.Context(), "k").Err() }()
	testbed.Eventually(t, func() error {
		if c.raft.LastIndex() <= before || leader.consensus.Load().log.Trouble() == nil {
			return errors.New("the follower lacks the entry, or the write is not overdue")
		}
		return nil
	})
	if commit := c.raft.CommitIndex(); commit > before {
		t.Errorf("the follower has committed %d, and the leader's disk ends at %d", commit, before)
	}
	if err := <-answered; err == nil || !strings.HasPrefix(err.Error(), "UNKNOWN") {
		t.Errorf("the call gave %v", err)
	}
	close(hold)
}

func TestHeartbeatOfALaterTermGoesThroughTheMainThread(t *testing.T) {
	_, followers := startThree(t)
	n, hold := followers[0], make(chan struct{})
	c := n.consensus.Load()
	term := c.raft.CurrentTerm()
	beat := func(term uint64) <-chan raft.RPCResponse {
		answer := make(chan raft.RPCResponse, 1)
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("x"), Addr: []byte("x:1")}
		c.transport.heartbeat(raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: header, Term: term}, RespChan: answer})
		return answer
	}
	n.hold.Store(&hold)
	later := beat(term + 1) // which the main thread cannot record yet
	<-beat(term)
	if len(later) > 0 || c.raft.CurrentTerm() != term {
		t.Error("the term changed off the main thread")
	}
	close(hold)
	<-later
}

func TestLaterLinkEndsAnEarlierOne(t *testing.T) {
	leader, followers := startThree(t)
	open := func(generation uint64) (net.Conn, bool) {
		conn, err := followers[0].connect(t.Context(), peer.Forward, leader.self())
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, peer.WriteJSON(conn, linkHello{Boot: 1, Generation: generation}))
		welcome, err := peer.ReadJSON[linkWelcome](conn, maxControlBytes)
		must(t, err)
		return conn, welcome.Leading
	}
	first, _ := open(1)
	if _, welcomed := open(3); !welcomed {
		t.Fatal("a later link was refused")
	}
	if _, welcomed := open(2); welcomed {
		t.Error("a delayed link was taken")
	}
	must(t, first.SetReadDeadline(time.Now().Add(10*time.Second)))
	if _, err := first.Read(make([]byte, 1)); err == nil || errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "timeout") {
		t.Errorf("the first link is still open: %v", err)
	}
}

func TestMessagesReachEveryNodeAndAreNotReplayed(t *testing.T) {
	leader, followers := startThree(t)
	ctx, away := t.Context(), followers[1]
	subscribe := func(n *testNode) *redis.PubSub {
		subscription := n.client.PSubscribe(ctx, "ne*")
		t.Cleanup(func() { _ = subscription.Close() })
		_, err := subscription.Receive(ctx)
		must(t, err)
		return subscription
	}
	expect := func(subscription *redis.PubSub, want string) {
		t.Helper()
		if message, err := subscription.ReceiveMessage(ctx); err != nil || message.Payload != want {
			t.Fatalf("got %v, %v; want %q", message, err, want)
		}
	}
	away.stop()
	near, far := subscribe(leader), subscribe(followers[0])
	if count, err := followers[0].client.Publish(ctx, "news", "old").Result(); count != 2 {
		t.Errorf("PUBLISH counted %d, %v", count, err)
	}
	expect(near, "old")
	expect(far, "old")

	hold := make(chan struct{})
	away.hold.Store(&hold) // so that it subscribes before it catches up
	away.start(t)
	late := subscribe(away)
	close(hold)
	must(t, away.client.Publish(ctx, "news", "new").Err())
	expect(late, "new")
}

func TestAStoppingNodeGivesUpItsSnapshot(t *testing.T) {
	t.Parallel()
	n := newTestNodes(t, 1)[0]
	n.start(t)
	must(t, n.client.Set(t.Context(), "k", 1, 0).Err())
	snapshot, err := n.consensus.Load().fsm.Snapshot()
	must(t, err)
	defer snapshot.Release()
	n.stop()
	if err := snapshot.Persist(new(raft.DiscardSnapshotSink)); !errors.Is(err, context.Canceled) {
		t.Errorf("saving went on, and gave %v", err)
	}
}

// Its own state is too old to date the call, which would then seem to have outlived stored replies.
func TestAFollowerThatIsFarBehindCanResend(t *testing.T) {
	leader, followers := startThree(t)
	away, hold := followers[0], make(chan struct{})
	away.stop()
	must(t, leader.client.Set(t.Context(), "k", 1, 0).Err())
	away.hold.Store(&hold)
	defer close(hold)
	away.start(t)
	hold <- struct{}{} // Raft writes its term as it starts
	must(t, away.client.Get(t.Context(), "k").Err())

	resume, _ := leader.machine.Drain(nil)
	answered := make(chan *redis.IntCmd, 1)
	go func() { answered <- away.client.Incr(t.Context(), "k") }()
	first := away.forwarder.link.Load()
	testbed.Eventually(t, func() error {
		first.mu.Lock()
		defer first.mu.Unlock()
		if len(first.waiting) > 0 {
			first.sender.Close()
		}
		if next := away.forwarder.link.Load(); next == nil || next == first {
			return errors.New("there is no second link")
		}
		return nil
	})
	resume()
	if count, err := (<-answered).Result(); count != 2 {
		t.Errorf("the call gave %d, %v", count, err)
	}
}
