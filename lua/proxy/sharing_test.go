package proxy_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/internal/testbed"
)

func TestClientsShareScriptCalls(t *testing.T) {
	t.Parallel()
	const clients = 60
	redis, f := startPair(t, testbed.Redis88)
	var waiting []*testbed.Client
	for range clients {
		client := f.dial()
		client.Expect("CL.THROTTLE warm 0 1 1d 0", "[0 ...")
		waiting = append(waiting, client)
	}
	straight := redis.Dial()
	straight.Must("CONFIG", "RESETSTAT")
	straight.Must("CLIENT", "PAUSE", "300", "WRITE") // so that calls gather behind the first
	for i, client := range waiting {
		testbed.Check(t, client.Send(strings.Fields(fmt.Sprintf("CL.THROTTLE k%d %d 1 1d", i, i))))
	}
	for i, client := range waiting {
		expectMessage(t, client, fmt.Sprintf("[0 %d %d -1 86400]", i+1, i))
	}
	stats := straight.Must("INFO", "commandstats").Text
	found := regexp.MustCompile(`cmdstat_evalsha:calls=(\d+)`).FindStringSubmatch(stats)
	if found == nil {
		t.Fatalf("no script call in %s", stats)
	}
	if calls, _ := strconv.Atoi(found[1]); calls > clients/2 {
		t.Errorf("%d clients took %d script calls", clients, calls)
	}
}

// tenant is a client with a database, a protocol and numbers of its own, by which a stray reply or charge would show.
type tenant struct {
	*testbed.Client
	id int64
	// For the limiter, the counter and the counter in a transaction: how many calls were acknowledged, and how many may have run.
	acknowledged, unknown [3]int64
}

const tenantScale = 1_000_000

var tenantCounters = [3]string{1: "plain", 2: "queued"}

func (c *tenant) bucket() []string {
	return []string{"CL.BUCKET", fmt.Sprint("bucket", c.id/4), fmt.Sprint(c.id * tenantScale), "1", "30m"}
}

func (c *tenant) counter(kind int) string { return fmt.Sprint(tenantCounters[kind], c.id/4) }

// note checks a count of the calls that ran, as a reply gave it.
func (c *tenant) note(kind int, count int64) error {
	if least := c.acknowledged[kind] + 1; count < least || count > least+c.unknown[kind] {
		return fmt.Errorf("call %d of client %d: a count of %d after %d acknowledged and %d unknown", kind, c.id, count, least-1, c.unknown[kind])
	}
	c.unknown[kind] -= count - c.acknowledged[kind] - 1
	c.acknowledged[kind] = count
	return nil
}

func (c *tenant) round() error {
	replies, err := c.Exchange(c.bucket(), []string{"INCR", c.counter(1)}, []string{"MULTI"}, []string{"INCR", c.counter(2)}, []string{"EXEC"})
	if err != nil {
		return err
	}
	for kind, at := range []int{0, 1, 4} {
		switch reply := replies[at]; {
		case strings.HasPrefix(reply.String(), "-UNKNOWN"):
			c.unknown[kind]++
		case strings.HasPrefix(reply.String(), "-CLUSTERDOWN"):
		case kind == 0 && len(reply.Items) == 6:
			err = c.note(kind, c.id*tenantScale-reply.Items[2].Int)
		case kind == 1 && reply.Err() == nil:
			err = c.note(kind, reply.Int-c.id*tenantScale)
		case kind == 2 && len(reply.Items) == 1:
			err = c.note(kind, reply.Items[0].Int-c.id*tenantScale)
		default:
			err = fmt.Errorf("call %d of client %d: got %s", kind, c.id, reply)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestBrokenConnectionsMixUpNoRepliesAndRepeatNoCalls(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		redis, f := startPair(t, flavor)
		var tenants []*tenant
		for id := int64(1); id <= 12; id++ {
			c := &tenant{Client: f.dial(), id: id}
			c.Must("SELECT", fmt.Sprint(id%4)) // neighbours have the same keys in other databases
			c.Must("HELLO", fmt.Sprint(2+id/4%2))
			c.Must("MSET", c.counter(1), fmt.Sprint(id*tenantScale), c.counter(2), fmt.Sprint(id*tenantScale))
			tenants = append(tenants, c)
		}
		var done atomic.Bool
		var running sync.WaitGroup
		for _, c := range tenants {
			running.Go(func() {
				for !done.Load() {
					if err := c.round(); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		straight, pacer := redis.Dial(), f.dial()
		for range 60 {
			for range 5 {
				pacer.Do("EXISTS", "pace")
			}
			straight.Must("SCRIPT", "FLUSH")
			straight.Must("CLIENT", "KILL", "TYPE", "normal")
		}
		done.Store(true)
		running.Wait()
		for _, c := range tenants {
			testbed.Check(t, c.round())
		}
		if f.RedisErrors() == 0 {
			t.Error("no call was cut off")
		}
	})
}
