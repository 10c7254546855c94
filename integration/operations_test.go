package integration_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/internal/faults"
	"sluice/internal/testbed"
)

func TestThreeNodesGrowToFiveUnderLoadAndShrinkAgain(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3, oftenSnapshots...)
	founders := slices.Clone(c.Nodes)
	writeEveryKind(c.Leader())
	load := startTraffic(t, founders[2])
	for _, through := range []*testbed.Node{c.Leader(), c.Follower()} {
		c.Nodes = append(c.Nodes, testbed.StartNode(t, "--join", through.Addr))
	}
	c.Settle()

	for _, n := range founders[:2] { // only five voters can lose two
		n.Kill()
	}
	load.flows()
	for _, n := range founders[:2] {
		sluice(t, "remove", n.Addr, "--addr", founders[2].Addr)
	}
	c.Nodes = c.Nodes[2:]
	c.Settle()
	readEveryCopy(t, c)
	load.chargedOnce(c.Leader())
}

func TestTheLeaderCanBeRemoved(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	leader := c.Leader()
	rest := testbed.Of(c.Others(leader)...)
	load := startTraffic(t, rest.Nodes...)
	sluice(t, "remove", leader.Addr, "--addr", rest.Nodes[0].Addr)
	rest.Settle()
	load.chargedOnce(rest.Leader())
}

func TestAJoiningNodeVotesOnlyOnceItHasCaughtUp(t *testing.T) {
	inParallel(t)
	c := testbed.StartFaultyCluster(t, 3)
	writeEveryKind(c.Leader())
	joiner := c.NewSpare("--join", c.Nodes[0].Addr)
	c.SetDisk(joiner, faults.DiskHung) // it can ask to join, and can take no log
	joiner.Launch()
	awaitStat(c.Leader(), "raft_members", 4)
	down := c.Follower()
	down.Kill() // two of four voters would be no majority
	startTraffic(t, c.Others(down)...).chargedOnce(c.Leader())
	if voters := c.Leader().Stat("raft_voters"); voters != 3 {
		t.Fatalf("there are %d voters", voters)
	}

	c.SetDisk(joiner, faults.DiskSound)
	c.Nodes = append(c.Nodes, joiner)
	c.Start()
	c.Settle()
	c.MoveLead(joiner)
	readEveryKind(t, joiner)
}

func TestAChangeThatWouldLoseTheMajorityIsRefused(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	leader := c.Leader()
	down, up := c.Others(leader)[0], c.Others(leader)[1]
	down.Kill()
	sluiceRefuses(t, "majority", "remove", up.Addr, "--addr", leader.Addr)
	sluiceRefuses(t, "that is up", "transfer", down.Addr, "--addr", leader.Addr)
	stranger := testbed.FreeAddr(t)
	sluiceRefuses(t, stranger, "remove", stranger, "--addr", leader.Addr)
	up.Dial().Expect("INCR served", "1")
	awaitStat(up, "raft_voters", 3)
}

func TestLeadershipMovesWithoutAnError(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	load := startTraffic(t, c.Nodes...)
	for _, n := range slices.Concat(c.Nodes, c.Nodes) {
		c.MoveLead(n)
		load.flows()
	}
	before := c.Leader()
	sluice(t, "transfer", "--addr", c.Follower().Addr)
	if c.Leader() == before {
		t.Error("the same node leads")
	}
	load.chargedOnce(before)
}

// growToThree starts a stopped node beside two empty ones.
func growToThree(t *testing.T, n *testbed.Node) *testbed.Cluster {
	t.Helper()
	c := testbed.Of(testbed.NewNode(t), n, testbed.NewNode(t))
	c.SetPeers()
	c.Start()
	c.Settle()
	return c
}

func TestOneNodeGrowsToThreeWithItsData(t *testing.T) {
	inParallel(t)
	n := testbed.StartNode(t)
	writeEveryKind(n)
	sluiceRefuses(t, "--peers", testbed.NewNode(t, "--join", n.Addr).Args...)
	n.Term()
	readEveryCopy(t, growToThree(t, n))
}

func TestABackupOfALiveClusterIsRestoredIntoANewOne(t *testing.T) {
	inParallel(t)
	old := testbed.StartCluster(t, 3)
	writeEveryKind(old.Leader())
	load := startTraffic(t, old.Nodes...)
	file := filepath.Join(t.TempDir(), "backup")
	sluice(t, "backup", file, "--addr", old.Follower().Addr)
	load.chargedOnce(old.Leader())
	old.Kill()

	backup, err := os.ReadFile(file)
	testbed.Check(t, err)
	testbed.Check(t, os.WriteFile(file+".short", backup[:len(backup)-9], 0o600))
	n := testbed.NewNode(t)
	sluiceRefuses(t, file+".short", "restore", file+".short", "--data-dir", n.Dir)
	sluiceRefuses(t, old.Nodes[0].Dir, "restore", file, "--data-dir", old.Nodes[0].Dir)

	sluice(t, "restore", file, "--data-dir", n.Dir)
	readEveryCopy(t, growToThree(t, n))
}

func TestASurvivorRecoversFromALostMajority(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	survivor := c.Follower()
	writeEveryKind(survivor)
	c.Settle()
	for _, n := range c.Others(survivor) {
		n.Wipe()
	}
	sluiceRefuses(t, "in use", "recover", "--data-dir", survivor.Dir)
	survivor.Kill()
	sluice(t, "recover", "--data-dir", survivor.Dir)
	c.Start()
	c.Settle()
	readEveryCopy(t, c)
}

func TestAtTheMemoryLimitNewKeysAreRefusedAndNoneIsEvicted(t *testing.T) {
	inParallel(t)
	const limit = "--max-memory=8MB"
	for name, start := range map[string]func(*testing.T) *testbed.Node{
		"memory":   func(t *testing.T) *testbed.Node { return testbed.StartNode(t, "--memory", limit) },
		"follower": func(t *testing.T) *testbed.Node { return testbed.StartCluster(t, 3, limit).Follower() },
	} {
		t.Run(name, func(t *testing.T) {
			client := start(t).Dial()
			client.Expect("CL.THROTTLE old 1 1 3600", "[0 2 1 ...")
			stored, full := int64(1), false
			for batch := 0; !full; batch++ {
				if batch == 500 {
					t.Fatal("50 MB were taken")
				}
				var writes [][]string
				for i := range 1000 {
					writes = append(writes, words("SET key:%d:%d %s", batch, i, strings.Repeat("x", 100)))
				}
				for _, reply := range client.Pipeline(writes...) {
					switch {
					case reply.Err() == nil:
						stored++
					case strings.HasPrefix(reply.Text, "OOM "):
						full = true
					default:
						t.Fatal(reply)
					}
				}
			}
			client.Expect("CL.THROTTLE new 1 1 3600", "-OOM ...")
			client.Expect("CL.THROTTLE old 1 1 3600", "[0 2 0 ...")
			client.Expect("CL.THROTTLE old 1 1 3600", "[1 2 0 ...")
			if keys := client.Must("DBSIZE").Int; keys != stored {
				t.Errorf("%d keys are left of %d", keys, stored)
			}
			client.Expect("FLUSHALL", "OK")
			testbed.Eventually(t, func() error { return client.Do(words("CL.THROTTLE new 1 1 3600")...).Err() })
		})
	}
	if byDefault := testbed.StartNode(t, "--memory").Stat("maxmemory"); byDefault <= 0 {
		t.Errorf("the default limit is %d", byDefault)
	}
}
