// Package discovery tests that stock clients in Sentinel mode and Cluster mode find the leader.
package discovery

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/internal/testbed"
)

// A library starts a client in each mode from each address. The client is named library-mode@address,
// and keeps adding to the key of that name.
var libraries = []struct {
	names []string
	start func(t *testing.T, addrs []string)
}{
	{[]string{"go-redis"}, startGoRedis},
	{[]string{"ioredis", "node-redis"}, startNode},
	{[]string{"redis-py"}, startPython},
}

func TestClientsFindTheLeaderAndFollowItsKill(t *testing.T) {
	if testing.Short() {
		t.Skip("only drives other processes")
	}
	for _, library := range libraries {
		t.Run(strings.Join(library.names, ","), func(t *testing.T) {
			t.Parallel()
			cluster := testbed.StartCluster(t, 3)
			library.start(t, cluster.Addrs())
			var clients []string
			for _, name := range library.names {
				for _, addr := range cluster.Addrs() {
					clients = append(clients, name+"-sentinel@"+addr, name+"-cluster@"+addr)
				}
			}
			first := cluster.Leader()
			awaitCalls(t, cluster, clients)
			first.Kill()
			awaitCalls(t, cluster, clients)
		})
	}
}

func TestSubscribersOnAnyNodeHearMessagesAndTheNewLeader(t *testing.T) {
	if testing.Short() {
		t.Skip("only drives other processes")
	}
	t.Parallel()
	cluster := testbed.StartCluster(t, 3)
	first := cluster.Leader()
	var listeners []*testbed.Client
	for _, node := range cluster.Others(first) {
		listener := node.Dial()
		listener.Must("SUBSCRIBE", "news")
		listeners = append(listeners, listener)
	}
	hear := func(want string) {
		for _, listener := range listeners {
			testbed.Eventually(t, func() error {
				got, err := listener.Receive()
				testbed.Check(t, err)
				if !strings.HasSuffix(got.String(), want) {
					return fmt.Errorf("heard %s, want %s", got, want)
				}
				return nil
			})
		}
	}
	cluster.Follower().Dial().Expect("PUBLISH news hello", "2")
	hear("[message news hello]")

	for _, listener := range listeners {
		listener.Must("SUBSCRIBE", "+switch-master")
	}
	first.Kill()
	hear(strings.ReplaceAll(cluster.Leader().Addr, ":", " ") + "]")
}

// awaitCalls waits until each client makes new calls, and is connected to the leader.
func awaitCalls(t *testing.T, cluster *testbed.Cluster, clients []string) {
	t.Helper()
	leader := cluster.Leader().Dial()
	calls := func(client string) int {
		n, _ := strconv.Atoi(leader.Must("GET", client).Text)
		return n
	}
	for _, client := range clients {
		before := calls(client)
		testbed.Eventually(t, func() error {
			if calls(client) < before+2 {
				return fmt.Errorf("%s makes no calls", client)
			}
			if !strings.Contains(leader.Must("CLIENT", "LIST").Text, "name="+client+" ") {
				return fmt.Errorf("%s is not connected to the leader", client)
			}
			return nil
		})
	}
}

func startGoRedis(t *testing.T, addrs []string) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	run := func(ctx context.Context, name string, client redis.UniversalClient) {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if err := client.Eval(ctx, "return redis.call('INCR', KEYS[1])", []string{name}).Err(); err != nil {
				t.Log(name, err)
			}
		}
		_ = client.Close()
	}
	for _, addr := range addrs {
		sentinel, cluster, seed := "go-redis-sentinel@"+addr, "go-redis-cluster@"+addr, []string{addr}
		running.Go(func() {
			run(t.Context(), sentinel, redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "sluice", SentinelAddrs: seed, ClientName: sentinel}))
		})
		running.Go(func() {
			run(t.Context(), cluster, redis.NewClusterClient(&redis.ClusterOptions{Addrs: seed, ClientName: cluster}))
		})
	}
}

func startNode(t *testing.T, addrs []string) {
	if _, err := os.Stat(here(t, "node_modules")); err != nil {
		testbed.Missing(t, "run npm ci --prefix integration/discovery")
	}
	launch(t, testbed.Program(t, "node", "Node.js 26 or later"), "clients.js", addrs)
}

func startPython(t *testing.T, addrs []string) {
	launch(t, testbed.Python(t, "redis", "Debian's python3-redis"), "clients.py", addrs)
}

func launch(t *testing.T, interpreter, script string, addrs []string) {
	testbed.NewProcess(t, script, interpreter, append([]string{here(t, script)}, addrs...)...).Launch()
}

func here(t *testing.T, name string) string {
	return filepath.Join(testbed.Root(t), "integration", "discovery", name)
}
