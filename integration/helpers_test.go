// Package integration_test checks sluice's promises against real processes.
package integration_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/internal/testbed"
)

// oftenSnapshots makes a node take a snapshot and cut its log after a few writes.
var oftenSnapshots = []string{"--snapshot-after", "16KB"}

// inParallel begins a test that may share the machine with others.
func inParallel(t *testing.T) {
	t.Helper()
	alone(t)
	t.Parallel()
}

// alone begins a test that needs the processors to itself.
func alone(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts real processes")
	}
}

func words(format string, args ...any) []string { return strings.Fields(fmt.Sprintf(format, args...)) }

// sluice runs a subcommand that must succeed.
func sluice(t *testing.T, args ...string) {
	t.Helper()
	if output, code := testbed.Exec(t, testbed.Binary(t), args...); code != 0 {
		t.Fatalf("sluice %s ended with code %d: %s", args, code, output)
	}
}

// sluiceRefuses runs a subcommand that must fail and name the cause. It returns what was printed.
func sluiceRefuses(t *testing.T, cause string, args ...string) string {
	t.Helper()
	output, code := testbed.Exec(t, testbed.Binary(t), args...)
	if code == 0 || !strings.Contains(output, cause) {
		t.Fatalf("sluice %s ended with code %d, want a failure that says %q: %s", args, code, cause, output)
	}
	return output
}

// inNamespace prepares a command that gets a Linux namespace of its own, such as "--net".
func inNamespace(t *testing.T, namespace string, command []string) *testbed.Process {
	t.Helper()
	unshare := testbed.Program(t, "unshare", "it is in Linux's util-linux")
	flags := []string{"--user", "--map-root-user", namespace}
	if output, code := testbed.Exec(t, unshare, append(flags, "true")...); code != 0 {
		testbed.Missing(t, "cannot make a namespace: %s", output)
	}
	return testbed.NewProcess(t, "sluice in a namespace", unshare, append(flags, command...)...)
}

// awaitStat waits until a number in a node's INFO is want.
func awaitStat(n *testbed.Node, field string, want int) {
	n.Await(func() error {
		if got := n.Stat(field); got != want {
			return fmt.Errorf("%s is %d, want %d", field, got, want)
		}
		return nil
	})
}

// pad writes about 50 KB to the log and leaves little state.
func pad(client *testbed.Client) {
	for i := range 50 {
		client.Must("SET", "padding", strconv.Itoa(i)+strings.Repeat("x", 1000))
	}
}

// snapshotAll writes until every running node has snapshots of what it holds now, and has cut its log.
func snapshotAll(t *testing.T, c *testbed.Cluster) {
	t.Helper()
	nodes := c.Others(nil)
	client := nodes[0].Dial()
	for range 2 { // the first may have been under way
		var before []string
		for _, n := range nodes {
			before = append(before, n.Snapshot())
		}
		testbed.Eventually(t, func() error {
			pad(client)
			for i, n := range nodes {
				if n.Snapshot() == before[i] {
					return fmt.Errorf("%s has taken no snapshot", n.Addr)
				}
			}
			return nil
		})
	}
}

// race has 30 clients, spread over the nodes, each send a limiter's command 50 times. {id} in it is
// unique to a call. It returns how many were admitted.
func race(t *testing.T, nodes []*testbed.Node, command string) int {
	t.Helper()
	var admitted atomic.Int64
	var clients sync.WaitGroup
	for i := range 30 {
		client := nodes[i%len(nodes)].Dial()
		clients.Go(func() {
			for range 50 {
				reply, err := client.Call(strings.Fields(strings.ReplaceAll(command, "{id}", strconv.FormatInt(ids.Add(1), 10)))...)
				if err != nil {
					t.Errorf("%s: %v", command, err)
					return
				}
				admitted.Add(1 - reply.Items[0].Int)
			}
		})
	}
	clients.Wait()
	return int(admitted.Load())
}

var ids atomic.Int64

// A meter is a count that one kind of call adds 1 to.
type meter struct {
	name   string
	charge func(key string) [][]string
	// count reads the count from the charge's last reply.
	count func(testbed.Reply) int64
}

const meterLimit = 10_000_000

func plainCount(reply testbed.Reply) int64 { return reply.Int }

func spent(reply testbed.Reply) int64 { return meterLimit - reply.Items[2].Int }

var meters = []meter{
	{"throttle", func(key string) [][]string { return [][]string{words("CL.THROTTLE %s %d 1 1800", key, meterLimit-1)} }, spent},
	{"sliding", func(key string) [][]string { return [][]string{words("CL.WINDOW %s %d 30m SLIDING", key, meterLimit)} }, spent},
	{"incr", func(key string) [][]string { return [][]string{{"INCR", key}} }, plainCount},
	{"push", func(key string) [][]string { return [][]string{{"RPUSH", key, "x"}} }, plainCount},
	{"script", func(key string) [][]string {
		return [][]string{{"EVAL", "local n = (redis.call('GET', KEYS[1]) or 0) + 1 redis.call('SET', KEYS[1], n) return n", "1", key}}
	}, plainCount},
	{"transaction", func(key string) [][]string {
		return [][]string{{"MULTI"}, {"HINCRBY", key, "n", "3"}, {"HINCRBY", key, "n", "-2"}, {"EXEC"}}
	}, func(reply testbed.Reply) int64 { return reply.Items[1].Int }},
}

func (m meter) add(conn *testbed.Conn, key string) (int64, error) {
	replies, err := conn.Exchange(m.charge(key)...)
	for _, reply := range replies {
		if err == nil {
			err = reply.Err()
		}
	}
	if err != nil {
		return 0, err
	}
	return m.count(replies[len(replies)-1]), nil
}

// Traffic is clients that charge every meter without a pause, and fail the test on any error. Since
// each reply gives a count, a charge that was lost or applied twice shows.
type traffic struct {
	t       *testing.T
	prefix  string
	stopped atomic.Bool
	clients sync.WaitGroup
	calls   []*atomic.Int64
	mu      sync.Mutex
	counts  map[string][]int64
}

func startTraffic(t *testing.T, nodes ...*testbed.Node) *traffic {
	t.Helper()
	tr := &traffic{t: t, prefix: fmt.Sprintf("traffic%d:", ids.Add(1)), counts: map[string][]int64{}}
	for _, n := range nodes {
		for _, m := range meters {
			client, calls := n.Dial(), new(atomic.Int64)
			tr.calls = append(tr.calls, calls)
			tr.clients.Go(func() { tr.drive(client.Conn, m, calls) })
		}
	}
	t.Cleanup(tr.stop)
	tr.flows()
	return tr
}

func (tr *traffic) drive(conn *testbed.Conn, m meter, calls *atomic.Int64) {
	for !tr.stopped.Load() {
		count, err := m.add(conn, tr.prefix+m.name)
		if err != nil {
			tr.t.Errorf("%s through %s: %v", m.name, conn.RemoteAddr(), err)
			return
		}
		tr.mu.Lock()
		tr.counts[m.name] = append(tr.counts[m.name], count)
		tr.mu.Unlock()
		calls.Add(1)
	}
}

// flows waits until every client has been answered some more times.
func (tr *traffic) flows() {
	tr.t.Helper()
	var before []int64
	for _, calls := range tr.calls {
		before = append(before, calls.Load())
	}
	testbed.Eventually(tr.t, func() error {
		for i, calls := range tr.calls {
			if tr.t.Failed() {
				tr.t.FailNow()
			}
			if calls.Load() < before[i]+10 {
				return fmt.Errorf("client %d gets no replies", i)
			}
		}
		return nil
	})
}

func (tr *traffic) stop() {
	tr.stopped.Store(true)
	tr.clients.Wait()
}

// chargedOnce ends the traffic. The counts must run from 1 with no gap or repeat, and go on from there through n.
func (tr *traffic) chargedOnce(n *testbed.Node) {
	tr.t.Helper()
	if !tr.stopped.Load() {
		tr.flows()
		tr.stop()
	}
	client := n.Dial()
	for _, m := range meters {
		next, err := m.add(client.Conn, tr.prefix+m.name)
		testbed.Check(tr.t, err)
		slices.Sort(tr.counts[m.name])
		tr.counts[m.name] = append(tr.counts[m.name], next)
		for i, count := range tr.counts[m.name] {
			if count != int64(i+1) {
				tr.t.Fatalf("%s: call %d of %d saw a count of %d", m.name, i+1, len(tr.counts[m.name]), count)
			}
		}
	}
}

// admitted returns an error if a limiter's reply is a refusal.
func admitted(reply testbed.Reply) error {
	if reply.Items[0].Int != 0 {
		return fmt.Errorf("refused: %v", reply)
	}
	return nil
}
