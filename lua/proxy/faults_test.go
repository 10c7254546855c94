package proxy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/testbed"
	"sluice/lua/proxy"
)

func TestALostScriptCacheIsMended(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		redis, f := startPair(t, flavor)
		client := f.dial()
		expectAll(t, client, "CL.BUCKET k 9 1 1d => [0 9 8 ...", "SCRIPT FLUSH => OK", "CL.BUCKET k 9 1 1d => [0 9 7 ...", "DEL k => 1",
			"SCRIPT FLUSH => OK", "CL.BUCKET k 9 1 1d => [0 9 8 ...", "CL.BUCKET k 9 1 1d => [0 9 7 ...")

		var raced atomic.Bool
		var flushing sync.WaitGroup
		straight := redis.Dial()
		flushing.Go(func() {
			for !raced.Load() {
				if _, err := straight.Call("SCRIPT", "FLUSH"); err != nil {
					t.Error(err)
					return
				}
			}
		})
		race(t, []*front{f}, 25, "CL.BUCKET flushed 1000 1 1d")
		raced.Store(true)
		flushing.Wait()
		client.Expect("CL.BUCKET flushed 1000 1 1d COST 0", "[0 1000 500 ...")

		redis.Kill()
		redis.Start()
		client.Expect("CL.BUCKET k 9 1 1d", "[0 9 8 ...")
	})
}

// startLossyRelay passes traffic to addr. Once a request has had the word "lose", it hangs up in place of the reply.
func startLossyRelay(t *testing.T, addr string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pump := func(from, to net.Conn, passes func([]byte) bool) {
		defer func() { _, _ = from.Close(), to.Close() }()
		for buf := make([]byte, 1<<16); ; {
			n, err := from.Read(buf)
			if err != nil || !passes(buf[:n]) {
				return
			}
			if _, err := io.Copy(to, bytes.NewReader(buf[:n])); err != nil {
				return
			}
		}
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", addr)
			if err != nil {
				_ = near.Close()
				continue
			}
			var doomed atomic.Bool
			go pump(near, far, func(request []byte) bool {
				doomed.CompareAndSwap(false, bytes.Contains(request, []byte("\r\nlose")))
				return true
			})
			go pump(far, near, func([]byte) bool { return !doomed.Load() })
		}
	}()
	return listener.Addr().String()
}

func TestACallWhoseReplyWasLostIsNotSentAgain(t *testing.T) {
	t.Parallel()
	redis, straight := startPair(t, testbed.Redis88)
	f := startProxy(t, "redis://"+startLossyRelay(t, redis.Addr))
	expectAll(t, f.dial(), "CL.BUCKET lose 9 1 1d => -UNKNOWN ...", "INCR lose1 => -UNKNOWN ...",
		"MULTI => OK", "INCR lose2 => QUEUED", "EXEC => -UNKNOWN ...", "CL.BUCKET kept 9 1 1d => [0 9 8 ...")
	expectAll(t, straight.dial(), "CL.BUCKET lose 9 1 1d COST 0 => [0 9 8 ...", "MGET lose1 lose2 => [1 1]")
	if count := f.RedisErrors(); count != 3 {
		t.Errorf("%d errors were counted, want 3", count)
	}
}

func TestATransactionThatRedisRanPiecemealIsNotCalledDiscarded(t *testing.T) {
	t.Parallel()
	_, renamed := startPair(t, testbed.Redis88, "--rename-command", "MULTI", "hidden")
	redis, forbidden := startPair(t, testbed.Redis88)
	redis.Dial().Must("ACL", "SETUSER", "default", "-multi")
	for _, f := range []*front{renamed, forbidden} {
		expectAll(t, f.dial(), "MULTI => OK", "INCR n => QUEUED", "EXEC => -UNKNOWN Redis refused MULTI...", "GET n => 1")
	}
}

func awaitProblem(t *testing.T, f *front, want bool) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if problem := f.Status().Problem; (problem != "") != want {
			return fmt.Errorf("the problem is %q", problem)
		}
		return nil
	})
}

func TestWhatALimiterAnswersWithoutRedis(t *testing.T) {
	t.Parallel()
	for onError, replies := range map[proxy.OnError][]string{
		proxy.Error:  {"-CLUSTERDOWN ...", "-CLUSTERDOWN ...", "-CLUSTERDOWN ...", "-CLUSTERDOWN ...", "-CLUSTERDOWN ..."},
		proxy.Admit:  {"[0 6 -1 -1 -1]", "[0 5 -1 -1 -1 0]", "[0 5 -1 -1 -1 0]", "[0 -1 -1 -1 -1 0 1]", "[0 -1 ..."},
		proxy.Refuse: {"[1 6 0 1 -1]", "[1 5 0 1000 -1 0]", "[0 5 -1 -1 -1 0]", "[1 -1 0 1000 -1 0 1]", "[0 -1 ..."},
	} {
		t.Run(string(onError), func(t *testing.T) {
			t.Parallel()
			redis := testbed.NewRedis(t, testbed.Redis88)
			f := startWith(t, proxy.Config{URL: "redis://" + redis.Addr, OnError: onError, Timeout: testbed.Patience / 2})
			client := f.dial()
			awaitProblem(t, f, true)
			client.Expect("CL.THROTTLE k 5 1 1d", replies[0])
			redis.Start()
			expectAll(t, client, "CL.THROTTLE k 5 1 1d => [0 6 5 ...", "CL.POLICY SET trial SHADOW BUCKET 1 1 1d => OK", "CL.CHECK trial ann => [0 1 0 ...")
			awaitProblem(t, f, false)

			redis.Kill()
			expectAll(t, client, "CL.THROTTLE k 5 1 1d => "+replies[0], "CL.BUCKET b 5 1 1d => "+replies[1], "CL.BUCKET b 5 1 1d COST -1 => "+replies[2],
				"CL.CHECK unknown ann => "+replies[3], "CL.CHECK trial ann => "+replies[4], "CL.SAMPLE k 100 => [0 ...", "CL.BUCKET b x 1 1d => -ERR ...",
				"CL.RELEASE k h => -CLUSTERDOWN ...", "GET k => -CLUSTERDOWN ...", "WATCH k => -CLUSTERDOWN ...", "SUBSCRIBE c => -ERR cannot subscribe...", "PING => PONG")
			awaitProblem(t, f, true)
			redis.Start()
			client.Expect("CL.THROTTLE k 5 1 1d", "[0 6 5 ...")
		})
	}
}

func TestAFrozenRedisCostsAPipelineOneTimeout(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t, testbed.Redis88)
	f := startWith(t, proxy.Config{URL: "redis://" + redis.Addr, Timeout: 200 * time.Millisecond})
	client := f.dial()
	awaitReply(t, client, "CL.BUCKET warm 9 1 1d", "[")
	redis.Pause()
	lines := []string{"CL.BUCKET k 9 1 1d => -UNKNOWN ..."}
	for range 400 { // at a timeout each, the test would run out of patience
		lines = append(lines, "INCR n => -CLUSTERDOWN ...", "CL.BUCKET k 9 1 1d => -CLUSTERDOWN ...")
	}
	expectAll(t, client, lines...)
	awaitProblem(t, f, true)
	redis.Resume()
	awaitProblem(t, f, false)
	awaitReply(t, client, "EXISTS n", "0")
	awaitReply(t, client, "CL.BUCKET k 9 1 1d COST 8", "[0 9 ")
}

func TestAFullOrReadOnlyRedisChargesNothing(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		redis, f := startPair(t, flavor)
		client, straight := f.dial(), redis.Dial()
		admitting := startWith(t, proxy.Config{URL: "redis://" + redis.Addr, OnError: proxy.Admit, Timeout: testbed.Patience / 2}).dial()
		expectAll(t, client, "CL.THROTTLE spent 0 1 1d => [0 ...", "CL.ACQUIRE slots 5 1d a => [0 5 4 ...")
		straight.Must("CONFIG", "SET", "maxmemory", "1")
		expectAll(t, client, "CL.ALL ACQUIRE slots 5 1d b AND BUCKET b 5 1 1d => -OOM ...", "CL.ACQUIRE slots 5 1d a => -OOM ...",
			"CL.THROTTLE spent 0 1 1d => [1 ...", "MULTI => OK", "SET k v => QUEUED", "EXEC => -EXECABORT Transaction discarded because of: OOM...")
		admitting.Expect("CL.BUCKET b 5 1 1d", "[0 5 -1 -1 -1 0]")
		straight.Must("CONFIG", "SET", "maxmemory", "0")
		straight.Must("REPLICAOF", "127.0.0.1", testbed.Port(testbed.FreeAddr(t)))
		client.Expect("CL.BUCKET b 5 1 1d", "-READONLY ...")
		straight.Must("REPLICAOF", "NO", "ONE")
		expectAll(t, client, "CL.ACQUIRE slots 5 1d b => [0 5 3 ...", "CL.BUCKET b 5 1 1d => [0 5 4 ...")
	})
}

func TestFollowsASentinelFailover(t *testing.T) {
	onEachFlavor(t, followsASentinelFailover)
}

func followsASentinelFailover(t *testing.T, flavor testbed.Flavor) {
	group := testbed.StartSentinelGroup(t, flavor, 1, 1, 1000)
	f := startProxy(t, group.URL())
	client, listener := f.dial(), f.dial()
	listener.Expect("SUBSCRIBE news", "[subscribe news 1]")
	expectAll(t, client, "CL.POLICY SET p BUCKET 9 1 1d => OK", "CL.CHECK p ann COST 4 => [0 9 5 ...")
	master, replica := group.Servers[0], group.Servers[1].Dial()
	awaitReply(t, replica, "EXISTS cl:p:ann", "1")

	master.Kill()
	awaitReply(t, client, "CL.CHECK p ann", "[0 9 4 ")
	awaitNews(t, client, listener)
	awaitProblem(t, f, false)
	if group.Master() == master {
		t.Error("the Sentinel still names the dead master")
	}

	for url, want := range map[string]string{
		"redis://" + group.Sentinels[0].Addr:                        "master_name",
		"redis://" + group.Sentinels[0].Addr + "?master_name=other": `no master named "other"`,
	} {
		testbed.Check(t, refusedStart(url, want))
	}
}

// refusedStart checks that a URL stops the start, with a message that has want and lacks the password.
func refusedStart(url, want string) error {
	engine, err := proxy.Start(completed(proxy.Config{URL: url}, nil))
	if err == nil {
		engine.Stop()
		return errors.New(url + ": the proxy started")
	}
	if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "ecret") {
		return fmt.Errorf("%s: want %q and no password in: %w", url, want, err)
	}
	return nil
}
