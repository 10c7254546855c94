package integration_test

import (
	"crypto/sha1"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/internal/testbed"
)

const keptScript = "return 'kept'"

// everyKind writes each kind of state, and reads it back without changing it.
var everyKind = []struct{ write, read, want string }{
	{"CL.THROTTLE throttle 9 1 31536000 3", "CL.THROTTLE throttle 9 1 31536000 0", "[0 10 7 ..."},
	{"CL.WINDOW window 10 365d COST 3", "CL.WINDOW window 10 365d COST 0", "[0 10 7 ..."},
	{"CL.WINDOW sliding 10 365d SLIDING COST 3", "CL.WINDOW sliding 10 365d SLIDING COST 0", "[0 10 7 ..."},
	{"CL.BUCKET bucket 10 1 365d COST 3", "CL.BUCKET bucket 10 1 365d COST 0", "[0 10 7 ..."},
	{"CL.LEAKY leaky 9 1 30d COST 3", "CL.LEAKY leaky 9 1 30d COST 0", "[0 10 7 ..."},
	{"CL.ACQUIRE slots 10 365d ann COST 3", "CL.ACQUIRE slots 10 365d peek COST 0", "[0 10 7 ..."},
	{"CL.POLICY SET plan BUCKET 10 1 365d", "CL.POLICY GET plan", "[BUCKET 10 1 365d]"},
	{"CL.CHECK plan ann COST 3", "CL.CHECK plan ann COST 0", "[0 10 7 ..."},
	{"SET string text", "GET string", "text"},
	{"SET expiring 1 EXAT 9999999999", "EXPIRE expiring 1000 NX", "0"},
	{"HSET hash b 1 a 2", "HGETALL hash", "[b 1 a 2]"},
	{"ZADD zset 2 a 1.5 b", "ZRANGE zset 0 -1 WITHSCORES", "[b 1.5 a 2]"},
	{"RPUSH list a b a", "LRANGE list 0 -1", "[a b a]"},
	{"HSET large" + manyPairs(600), "HLEN large", "600"},
	{"ZADD ranks" + manyPairs(600), "ZRANGE ranks 300 300", "[300]"},
	{"DEL string2", "EXISTS string2", "0"},
	{"SELECT 3", "SELECT 3", "OK"},
	{"SET string other", "GET string", "other"},
}

func manyPairs(count int) string {
	var pairs strings.Builder
	for i := range count {
		fmt.Fprintf(&pairs, " %d %d", i, i)
	}
	return pairs.String()
}

func writeEveryKind(n *testbed.Node) {
	client := n.Dial()
	client.Must("SCRIPT", "LOAD", keptScript)
	client.Must("SET", "string2", "deleted")
	for _, kind := range everyKind {
		client.Must(strings.Fields(kind.write)...)
	}
}

func readEveryKind(t *testing.T, n *testbed.Node) {
	t.Helper()
	client := n.Dial()
	client.Expect(fmt.Sprintf("EVALSHA %x 0", sha1.Sum([]byte(keptScript))), "kept")
	for _, kind := range everyKind {
		client.Expect(kind.read, kind.want)
	}
}

// readEveryCopy makes each node lead in turn, since only the leader's state is read.
func readEveryCopy(t *testing.T, c *testbed.Cluster) {
	t.Helper()
	for _, n := range c.Nodes {
		c.MoveLead(n)
		readEveryKind(t, n)
	}
}

func TestEveryKindOfStateSurvivesFailoverRestartAndSnapshot(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	writeEveryKind(c.Follower())
	leader := c.Leader()
	leader.Kill()
	for _, n := range c.Others(leader) {
		readEveryKind(t, n)
	}

	c.Kill() // and start from the log alone
	for _, n := range c.Nodes {
		n.Args = append(n.Args, oftenSnapshots...)
	}
	c.Start()
	readEveryCopy(t, c)

	snapshotAll(t, c)
	c.Kill()
	c.Start()
	readEveryCopy(t, c)
}

func TestANodeCatchesUpFromASnapshot(t *testing.T) {
	for name, leave := range map[string]func(*testbed.Node){"away": (*testbed.Node).Kill, "wiped": (*testbed.Node).Wipe} {
		t.Run(name, func(t *testing.T) {
			inParallel(t)
			c := testbed.StartCluster(t, 3, oftenSnapshots...)
			c.Settle()
			absent := c.Follower()
			leave(absent)
			writeEveryKind(c.Follower())
			load := startTraffic(t, c.Others(absent)...)
			snapshotAll(t, c)
			absent.Start()
			c.Settle()
			if absent.Snapshot() == "" {
				t.Error("the node has no snapshot")
			}
			c.MoveLead(absent)
			readEveryKind(t, absent)
			load.chargedOnce(absent)
		})
	}
}

func TestWithoutAMajorityCallsGetAnErrorAndChargeNothingUnsaid(t *testing.T) {
	for _, survivor := range []string{"leader", "follower"} {
		t.Run(survivor, func(t *testing.T) {
			inParallel(t)
			c := testbed.StartCluster(t, 3)
			last := c.Leader()
			if survivor == "follower" {
				last = c.Follower()
			}
			client := last.Dial()
			client.Expect("INCR calls", "1")
			for _, n := range c.Others(last) {
				n.Kill()
			}
			client.Timeout = 5 * time.Second // twice the stated time
			first := client.Do("INCR", "calls").String()
			if !strings.HasPrefix(first, "-UNKNOWN ") && !strings.HasPrefix(first, "-CLUSTERDOWN ") {
				t.Fatalf("got %s", first)
			}
			client.Expect("INCR later", "-CLUSTERDOWN ...")
			client.Expect("PING", "PONG")

			c.Start()
			client.Expect("GET later", "nil")
			if strings.HasPrefix(first, "-CLUSTERDOWN ") {
				client.Expect("GET calls", "1")
			}
		})
	}
}

func TestExpiredKeysLeaveEveryNodeUnasked(t *testing.T) {
	inParallel(t)
	c := testbed.StartCluster(t, 3)
	nodes := append(c.Others(nil), testbed.StartNode(t, "--memory"))
	for _, n := range nodes[2:] {
		client := n.Dial()
		client.Must("SET", "stays", "1")
		for batch := range 20 {
			var calls [][]string
			for i := range 1000 {
				calls = append(calls, words("CL.THROTTLE brief:%d:%d 0 1 0.3", batch, i))
			}
			testbed.Check(t, admitted(client.Pipeline(calls...)[0]))
		}
	}
	c.Settle()
	for _, n := range nodes {
		awaitStat(n, "db0", 1)
	}
}

func TestTheLogOnDiskStaysBounded(t *testing.T) {
	inParallel(t)
	const written, value = 64 << 20, 64 << 10
	n := testbed.StartNode(t, "--snapshot-after", "1MB")
	client := n.Dial()
	for i := range written / value {
		client.Must("SET", "same", fmt.Sprintf("%0*d", value, i))
	}
	if size := n.DiskBytes(); size > written/2 {
		t.Errorf("the data directory has %d bytes after %d were written to one key", size, written)
	}
}

var keepDirectory = flag.String("keep-data-dir", "", "save a data directory of this release under this name in testdata/datadirs")

func TestDataDirectoriesOfEarlierReleasesOpen(t *testing.T) {
	inParallel(t)
	kept := filepath.Join("testdata", "datadirs")
	if *keepDirectory != "" {
		n := testbed.StartNode(t, oftenSnapshots...)
		writeEveryKind(n)
		snapshotAll(t, testbed.Of(n))
		n.Term()
		n.SetFlag(oftenSnapshots[0], "")
		n.Start()
		n.Dial().Pipeline(words("RPUSH in-the-log a b"), words("CL.BUCKET centuries 900 1 365d COST 900"))
		n.Term()
		testbed.Check(t, os.CopyFS(filepath.Join(kept, *keepDirectory), os.DirFS(n.Dir)))
	}
	dirs, err := os.ReadDir(kept)
	testbed.Check(t, err)
	for _, dir := range dirs {
		t.Run(dir.Name(), func(t *testing.T) {
			n := testbed.NewNode(t)
			testbed.Check(t, os.CopyFS(n.Dir, os.DirFS(filepath.Join(kept, dir.Name()))))
			n.Start()
			client := n.Dial()
			for _, kind := range everyKind {
				// Limiters refill as the years pass. Their state must still be readable.
				if strings.HasPrefix(kind.want, "[0 10 ") {
					kind.want = "[0 10 ..."
				}
				client.Expect(kind.read, kind.want)
			}
			client = n.Dial()
			client.Expect("LRANGE in-the-log 0 -1", "[a b]")
			client.Expect(fmt.Sprintf("EVALSHA %x 0", sha1.Sum([]byte(keptScript))), "kept")
			client.Expect("CL.BUCKET centuries 900 1 365d COST 800", "[1 900 ...")
		})
	}
}
