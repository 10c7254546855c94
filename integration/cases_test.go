package integration_test

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"sluice/internal/testbed"
)

// inEachMode runs a test against the node that a client would call, in each mode that keeps state.
func inEachMode(t *testing.T, test func(*testing.T, *testbed.Node)) {
	inParallel(t)
	t.Run("memory", func(t *testing.T) { test(t, testbed.StartNode(t, "--memory")) })
	t.Run("durable", func(t *testing.T) { test(t, testbed.StartNode(t)) })
	t.Run("follower", func(t *testing.T) { test(t, testbed.StartCluster(t, 3).Follower()) })
}

func TestCaseFiles(t *testing.T) {
	inEachMode(t, func(t *testing.T, n *testbed.Node) { testbed.RunCases(t, n.Addr) })
}

func TestStockClientsWorkWithTheirDefaults(t *testing.T) {
	inEachMode(t, func(t *testing.T, n *testbed.Node) {
		t.Run("go-redis", func(t *testing.T) {
			client := redis.NewClient(&redis.Options{Addr: n.Addr})
			defer func() { testbed.Check(t, client.Close()) }()
			for _, limited := range []int64{0, 0, 1} {
				reply, err := client.Do(t.Context(), "CL.THROTTLE", "go", 1, 1, 3600).Int64Slice()
				if err != nil || reply[0] != limited {
					t.Fatalf("got %v, %v; want limited %d", reply, err, limited)
				}
			}
		})
		t.Run("redis-cli", func(t *testing.T) {
			args := words("-p %s -r 2 CL.THROTTLE cli 0 1 3600", testbed.Port(n.Addr))
			output, code := testbed.Exec(t, testbed.Redis88.Tool(t, "redis-cli"), args...)
			if got := strings.Join(strings.Fields(output), " "); code != 0 || !strings.HasPrefix(got, "0 1 0 -1 3600 1 1 0 ") {
				t.Fatalf("code %d: %s", code, output)
			}
		})
		t.Run("redis-benchmark", func(t *testing.T) {
			args := words("-p %s -n 1000 CL.THROTTLE bench 4999 1 3600", testbed.Port(n.Addr))
			output, code := testbed.Exec(t, testbed.Redis88.Tool(t, "redis-benchmark"), args...)
			if code != 0 || strings.Contains(output, "WARNING") || !strings.Contains(output, "1000 requests completed") {
				t.Fatalf("code %d: %s", code, output)
			}
			// It may send a few more calls than it counts, one for each connection at most.
			if left := n.Dial().Must(words("CL.THROTTLE bench 4999 1 3600 0")...).Items[2].Int; left > 4000 || left < 3950 {
				t.Fatalf("%d of 5000 remain after 1000 calls", left)
			}
		})
	})
}
