package proxy_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"sluice/internal/testbed"
	"sluice/lua/proxy"
	"sluice/resp/command"
	"sluice/resp/server"
)

var flavors = []testbed.Flavor{testbed.Redis88, testbed.Redis70, testbed.Valkey}

func onEachFlavor(t *testing.T, test func(*testing.T, testbed.Flavor)) {
	t.Parallel()
	for _, flavor := range flavors {
		t.Run(flavor.Name, func(t *testing.T) {
			t.Parallel()
			test(t, flavor)
		})
	}
}

// front is a proxy in this process, on a port.
type front struct {
	*proxy.Engine
	command.Unobserved
	t                 *testing.T
	addr              string
	admitted, refused atomic.Int64
}

func (f *front) Decided(tally *command.Tally) {
	for _, decision := range tally.Decisions {
		if decision.Refused {
			f.refused.Add(1)
		} else {
			f.admitted.Add(1)
		}
	}
}

// startProxy has a timeout that a busy machine does not reach.
func startProxy(t *testing.T, url string) *front {
	return startWith(t, proxy.Config{URL: url, Timeout: testbed.Patience / 2})
}

func completed(config proxy.Config, observer command.Observer) proxy.Config {
	config.Hub, config.Observer, config.Logger = command.NewHub(), observer, slog.New(slog.DiscardHandler)
	return config
}

func startWith(t *testing.T, config proxy.Config) *front {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	f := &front{t: t, addr: listener.Addr().String()}
	config.Address = f.addr
	config = completed(config, f)
	f.Engine, err = proxy.Start(config)
	testbed.Check(t, err)
	clients := server.New(server.Config{Backend: &command.Frontend{Engine: f.Engine, Hub: config.Hub, Observer: f}})
	served := make(chan error, 1)
	go func() { served <- clients.Serve(listener) }()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
		defer cancel()
		testbed.Check(t, clients.Shutdown(ctx))
		testbed.Check(t, <-served)
		f.Stop()
	})
	return f
}

// startPair starts a Redis and a proxy in front of it.
func startPair(t *testing.T, flavor testbed.Flavor, args ...string) (*testbed.Redis, *front) {
	redis := testbed.StartRedis(t, flavor, args...)
	return redis, startProxy(t, "redis://"+redis.Addr)
}

func (f *front) dial() *testbed.Client { return testbed.Dial(f.t, f.addr) }

// expectAll sends lines as one pipeline. Each is "command => reply", as for Client.Expect.
func expectAll(t *testing.T, client *testbed.Client, lines ...string) {
	t.Helper()
	var commands [][]string
	for _, line := range lines {
		send, _, _ := strings.Cut(line, " => ")
		commands = append(commands, strings.Fields(send))
	}
	for i, reply := range client.Pipeline(commands...) {
		send, want, _ := strings.Cut(lines[i], " => ")
		if prefix, open := strings.CutSuffix(want, "..."); reply.String() != want && (!open || !strings.HasPrefix(reply.String(), prefix)) {
			t.Errorf("%s: got %s, want %s", send, reply, want)
		}
	}
}

// awaitReply repeats a command until its reply starts with want.
func awaitReply(t *testing.T, client *testbed.Client, line, want string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if got := client.Do(strings.Fields(line)...).String(); !strings.HasPrefix(got, want) {
			return fmt.Errorf("%s: got %s, want %s", line, got, want)
		}
		return nil
	})
}

// race has clients of each proxy send pipelines at once, and counts the admissions of each command. # stands for a new id.
func race(t *testing.T, fronts []*front, rounds int, lines ...string) []int64 {
	t.Helper()
	const clientsEach, depth = 4, 5
	admitted := make([]int64, len(lines))
	var ids atomic.Int64
	var racers sync.WaitGroup
	for i := range clientsEach * len(fronts) {
		client := fronts[i%len(fronts)].dial()
		racers.Go(func() {
			for range rounds {
				var commands [][]string
				for n := range depth * len(lines) {
					commands = append(commands, strings.Fields(strings.ReplaceAll(lines[n%len(lines)], "#", fmt.Sprint(ids.Add(1)))))
				}
				replies, err := client.Exchange(commands...)
				if err != nil {
					t.Error(err)
					return
				}
				for n, reply := range replies {
					if reply.Err() != nil {
						t.Errorf("%s: %s", commands[n], reply)
						return
					}
					atomic.AddInt64(&admitted[n%len(lines)], 1-reply.Items[0].Int)
				}
			}
		})
	}
	racers.Wait()
	return admitted
}

// raceEveryLimiter sends each limiter twice its limit of 100.
func raceEveryLimiter(t *testing.T, url string) {
	t.Helper()
	fronts := []*front{startProxy(t, url), startProxy(t, url)}
	fronts[0].dial().Expect("CL.POLICY SET race WINDOW 150 30d SLIDING AND BUCKET 100 1 1d", "OK")
	lines := []string{
		"CL.THROTTLE throttle 99 1 1d", "CL.WINDOW window 100 365d", "CL.WINDOW sliding 100 1d SLIDING", "CL.BUCKET bucket 100 1 1d",
		"CL.LEAKY leaky 99 1 1d", "CL.ACQUIRE slots 100 1d #", "CL.ALL BUCKET {all}a 150 1 1d AND ACQUIRE {all}b 100 1d #", "CL.CHECK race ann",
	}
	for i, admitted := range race(t, fronts, 5, lines...) {
		if admitted != 100 {
			t.Errorf("%s: %d admitted, want 100", lines[i], admitted)
		}
	}
	fronts[1].dial().Expect("CL.BUCKET {all}a 150 1 1d COST 0", "[0 150 50 ...")
	if admitted, refused := fronts[0].admitted.Load()+fronts[1].admitted.Load(), fronts[0].refused.Load()+fronts[1].refused.Load(); admitted != 800 || refused != 800 {
		t.Errorf("the observers saw %d admitted and %d refused, want 800 of each", admitted, refused)
	}
}

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}
