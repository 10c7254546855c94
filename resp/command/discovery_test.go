package command_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/internal/memory"
	"sluice/internal/testbed"
	"sluice/resp/command"
	"sluice/resp/server"
)

// changingEngine is a memory engine with the members that a test gives it.
type changingEngine struct {
	command.Engine
	members atomic.Pointer[[]command.Member]
	asked   atomic.Int64
}

func (e *changingEngine) Status() command.Status {
	defer e.asked.Add(1)
	status := e.Engine.Status()
	if members := e.members.Load(); members != nil {
		status.Members = *members
	}
	return status
}

// elect makes this node the second of three, of which the first is down. A leader of 0 is none.
func (e *changingEngine) elect(leader int) {
	var members []command.Member
	for n := 1; n <= 3; n++ {
		members = append(members, command.Member{
			ID: fmt.Sprint("id", n), Address: fmt.Sprintf("node%d:700%[1]d", n),
			Self: n == 2, Leader: n == leader, Voter: true, Reachable: n != 1, Applied: 9,
		})
	}
	e.members.Store(&members)
}

func startWithMembers(t *testing.T, hub *command.Hub, engine *changingEngine) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	addr := listener.Addr().String()
	state := memory.Start(memory.Config{Address: "0.0.0.0:" + testbed.Port(addr), Hub: hub, Observer: command.Unobserved{}})
	engine.Engine = state
	clients := server.New(server.Config{Backend: &command.Frontend{Engine: engine, Hub: hub, Observer: command.Unobserved{}}})
	go func() { _ = clients.Serve(listener) }()
	t.Cleanup(func() {
		testbed.Check(t, clients.Shutdown(context.Background()))
		state.Stop()
	})
	return addr
}

func TestDiscoveryDescribesOneShard(t *testing.T) {
	engine := new(changingEngine)
	addr := startWithMembers(t, command.NewHub(), engine)
	c := testbed.Dial(t, addr)
	c.Expect("SENTINEL GET-MASTER-ADDR-BY-NAME sluice", "[127.0.0.1 "+testbed.Port(addr)+"]")
	c.Expect("SENTINEL GET-MASTER-ADDR-BY-NAME other", "nil")
	c.Expect("SENTINEL MASTER other", "-ERR No such master with that name")

	engine.elect(3)
	c.Expect("ROLE", "[slave node3 7003 connected 9]")
	c.Expect("WAIT 2 0", "1")
	c.Expect("CLUSTER MYID", "id2")
	c.Expect("CLUSTER INFO", "cluster_state:ok...")
	c.Expect("CLUSTER SLOTS", "[[0 16383 [node3 7003 id3 []] [node2 7002 id2 []]]]")
	c.Expect("CLUSTER SHARDS", "[[slots [0 16383] nodes ["+
		"[id id3 port 7003 ip node3 endpoint node3 role master replication-offset 9 health online] "+
		"[id id1 port 7001 ip node1 endpoint node1 role replica replication-offset 9 health fail] [id id2...")
	c.Expect("CLUSTER NODES", "id3 node3:7003@7003 master - 0 0 0 connected 0-16383\n"+
		"id1 node1:7001@7001 slave,fail id3 0 0 0 disconnected\nid2 node2:7002@7002 myself,slave id3 0 0 0 connected\n")
	c.Expect("SENTINEL MASTERS", "[[name sluice ip node3 port 7003 runid id3 flags master ...")
	c.Expect("SENTINEL REPLICAS sluice", "[[name node1:7001 ip node1 port 7001 runid id1 flags s_down,slave,disconnected ...")
	c.Expect("SENTINEL SENTINELS sluice", "[[name id3 ip node3 port 7003 runid id3 flags sentinel] "+
		"[name id1 ip node1 port 7001 runid id1 flags s_down,sentinel,disconnected]]")
	if got := c.Info("role") + c.Info("master_port") + c.Info("cluster_enabled"); got != "slave70031" {
		t.Errorf("INFO gave %s", got)
	}

	engine.elect(2)
	c.Expect("ROLE", "[master 9 [[node3 7003 9]]]")
}

func TestKeySlotsAreThoseOfRedis(t *testing.T) {
	engine := new(changingEngine)
	engine.elect(2)
	ours := testbed.Dial(t, startWithMembers(t, command.NewHub(), engine))
	theirs := testbed.StartRedis(t, testbed.Redis88, "--cluster-enabled", "yes", "--cluster-port", testbed.Port(testbed.FreeAddr(t))).Dial()
	for key := range strings.SplitSeq(" a 123456789 {a}b x{a}{b} {}a a{}{b} {{a}} a{b }a{ \xff\x00", " ") {
		ours.Expect("CLUSTER KEYSLOT x"+key, theirs.Must("CLUSTER", "KEYSLOT", "x"+key).String())
	}
}

func TestDiscoveryWaitsOutAnElection(t *testing.T) {
	engine := new(changingEngine)
	engine.elect(3)
	addr := startWithMembers(t, command.NewHub(), engine)
	listener := testbed.Dial(t, addr)
	listener.Expect("SUBSCRIBE +switch-master", "[subscribe +switch-master 1]")

	engine.elect(0)
	unanswered := map[string]string{"CLUSTER SLOTS": "-CLUSTERDOWN no leader is known", "SENTINEL GET-MASTER-ADDR-BY-NAME sluice": "nil", "SENTINEL MASTERS": "[]"}
	askers := map[string]*testbed.Client{}
	for line := range unanswered {
		askers[line] = testbed.Dial(t, addr)
		testbed.Check(t, askers[line].Send(strings.Fields(line)))
	}
	for line, want := range unanswered {
		expectNext(t, askers[line], want)
	}

	engine.elect(1)
	expectNext(t, listener, "[message +switch-master sluice node3 7003 node1 7001]")
	testbed.Check(t, listener.Close())
	c, asked := testbed.Dial(t, addr), engine.asked.Load()
	testbed.Check(t, c.Send([]string{"SENTINEL", "GET-MASTER-ADDR-BY-NAME", "sluice"}))
	testbed.Eventually(t, func() error {
		if engine.asked.Load() < asked+4 {
			return fmt.Errorf("the node is not looking for a leader")
		}
		return nil
	})
	engine.elect(2)
	expectNext(t, c, "[node2 7002]")
}
