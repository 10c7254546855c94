package proxy_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/internal/testbed"
)

// The recorded scripts' replies are those of Redis 8.8. An older server must give the same through the proxy as it does itself.
func TestCaseFiles(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		_, f := startPair(t, flavor)
		through, straight := f.dial(), testbed.StartRedis(t, flavor).Dial()
		for _, file := range testbed.CaseFiles(t) {
			for _, c := range testbed.ReadCases(t, file) {
				dependsOnVersion := file == "lua-recorded" && flavor != testbed.Redis88 && c.Run(straight.Conn) != nil
				if err := c.Run(through.Conn); err != nil && !dependsOnVersion {
					t.Errorf("%s: %v", file, err)
				}
			}
		}
	})
}

func TestRacingClientsOnTwoProxiesGetExactlyTheLimit(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		raceEveryLimiter(t, "redis://"+testbed.StartRedis(t, flavor).Addr)
	})
}

func TestRepliesPassThroughByteForByte(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		_, f := startPair(t, flavor)
		through, straight := f.dial(), testbed.StartRedis(t, flavor).Dial()
		var commands [][]string
		for _, line := range []string{
			"FLUSHALL", "SET k OK", "GET k", "TYPE k", "GET none", "MGET k none", "INCR k", "HSET h a 1 b 2", "HGETALL h", "HINCRBYFLOAT h a 0.5",
			"ZADD z 1.5 a", "ZSCORE z a", "ZRANGE z 0 -1 WITHSCORES", "LPOP none 2", "RPUSH l a", "LRANGE l 0 -1", "GET l", "DBSIZE", "KEYS k",
			"SCAN 0 MATCH k COUNT 100", "FLUSHDB never", "EVAL return{true,{double=1.5},{map={a=1}},{set={a=1}},{ok='x'},{err='y'},false} 0",
			"EVALSHA ffffffffffffffffffffffffffffffffffffffff 0", "MULTI", "HGETALL h", "INCR k", "ZSCORE z a", "PING", "EXEC", "MULTI", "EXEC",
		} {
			commands = append(commands, strings.Fields(line))
		}
		for _, protocol := range []string{"2", "3"} {
			through.Must("HELLO", protocol)
			straight.Must("HELLO", protocol)
			want := straight.Pipeline(commands...)
			for i, got := range through.Pipeline(commands...) {
				if !bytes.Equal(got.Raw, want[i].Raw) {
					t.Errorf("RESP%s %s: got %q, want %q", protocol, commands[i], got.Raw, want[i].Raw)
				}
			}
		}
	})
}

func TestAClientsOrderIsKept(t *testing.T) {
	t.Parallel()
	_, f := startPair(t, testbed.Redis88)
	var lines []string
	for i := range 1500 { // more than one script call takes
		lines = append(lines, fmt.Sprintf("CL.WINDOW k 2000 1d SLIDING => [0 2000 %d ...", 1999-i))
	}
	expectAll(t, f.dial(), append(lines,
		"EXISTS k => 1", "DEL k => 1", "CL.BUCKET k 2 1 1d => [0 2 1 ...", "NOSUCH => -ERR unknown...", "CL.BUCKET k x 1 1d => -ERR ...",
		"CL.SAMPLE k 0 => [1 -1 -1 -1 -1 0]", "RENAME k j => OK", "CL.BUCKET j 2 1 1d => [0 2 0 ...", "CL.BUCKET k 2 1 1d => [0 2 1 ...")...)
}

func TestAKeyOfAnotherKindIsLeftAlone(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		redis, f := startPair(t, flavor)
		client, straight := f.dial(), redis.Dial()
		client.Must("CL.POLICY", "SET", "p", "BUCKET", "5", "1", "1d")
		limiters := []string{"CL.THROTTLE cl:p:k 5 1 1d", "CL.WINDOW cl:p:k 5 365d", "CL.BUCKET cl:p:k 5 1 1d", "CL.LEAKY cl:p:k 5 1 1d", "CL.ACQUIRE cl:p:k 5 1d h", "CL.CHECK p k"}
		for _, owner := range append([]string{"SET cl:p:k 12", "HSET cl:p:k a 1", "ZADD cl:p:k 0 a", "RPUSH cl:p:k a"}, limiters...) {
			client.Must("DEL", "cl:p:k")
			client.Must(strings.Fields(owner)...)
			before := straight.Must("DUMP", "cl:p:k").Text
			var lines []string
			for _, line := range limiters {
				if line != owner {
					lines = append(lines, line+" => -WRONGTYPE...", "CL.WINDOW other 1000 365d => [0 ...")
				}
			}
			expectAll(t, client, lines...)
			if straight.Must("DUMP", "cl:p:k").Text != before {
				t.Errorf("the key of %s was changed", owner)
			}
			if ttl := client.Must("PTTL", "cl:p:k").Int; strings.HasPrefix(owner, "CL.") && ttl <= 0 {
				t.Errorf("the key of %s does not expire", owner)
			}
		}
		expectAll(t, client, "SET s v => OK", "CL.ALL BUCKET fresh 5 1 1d AND WINDOW s 5 1d => -WRONGTYPE...", "EXISTS fresh => 0",
			"CL.RELEASE s h => -WRONGTYPE...", "SET cl:p:s v => OK", "CL.RESET p s => -WRONGTYPE...")
	})
}

func TestPoliciesAreNotKeys(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		redis, f := startPair(t, flavor)
		expectAll(t, f.dial(),
			"CL.CHECK p ann => -ERR no such policy...", "CL.POLICY SET p BUCKET 1 1 1d => OK", "CL.POLICY SET a SAMPLE 100 => OK",
			"DBSIZE => 0", "KEYS * => []", "SCAN 0 => [0 []]", "DEL cl:policies => -ERR the proxy keeps...",
			"CL.CHECK p ann => [0 1 0 ...", "CL.CHECK p ann => [1 1 0 ...", "CL.POLICY SET p BUCKET 3 1 1d => OK", "CL.CHECK p ann => [0 3 1 ...",
			"FLUSHDB => OK", "SELECT 2 => OK", "CL.CHECK p ann => [0 3 2 ...", "KEYS * => [cl:p:ann]", "FLUSHALL => OK", "DBSIZE => 0",
			"CL.POLICY LIST => [a p]", "CL.POLICY GET p => [BUCKET 3 1 1d]", "CL.POLICY DEL a => 1", "CL.POLICY GET a => nil", "CL.CHECK a ann => -ERR no such...")
		redis.Dial().Expect("TTL cl:policies", "-1")

		other := startProxy(t, "redis://"+redis.Addr).dial()
		other.Expect("CL.CHECK p bob COST 0", "[0 3 ...")
		f.dial().Expect("CL.POLICY SET p BUCKET 7 1 1d", "OK")
		awaitReply(t, other, "CL.CHECK p bob COST 0", "[0 7 ")
	})
}

func TestLimitersInATransaction(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		_, f := startPair(t, flavor)
		client := f.dial()
		client.Must("MULTI")
		for _, line := range []string{
			"CL.LEAKY l 1 1 50s BLOCK", "CL.LEAKY l 1 1 50s BLOCK", "SCRIPT FLUSH", "CL.POLICY SET p BUCKET 4 1 1d", "SELECT 3", "CL.CHECK p ann",
			"CL.WINDOW w x 1d", "SET k v", "CL.THROTTLE k 1 1 1", "CL.SAMPLE s 0", "CL.RESET p ann", "CL.POLICY LIST",
		} {
			client.Expect(line, "QUEUED")
		}
		replies := client.Must("EXEC").Items
		for i, want := range []string{"[0 2 1 ", "[0 2 0 ", "OK", "OK", "OK", "[0 4 3 ", "-ERR", "OK", "-WRONGTYPE", "[1 -1 ", "1", "[p]"} {
			if !strings.HasPrefix(replies[i].String(), want) {
				t.Errorf("reply %d: got %s, want %s", i, replies[i], want)
			}
		}
		client.Expect("KEYS *", "[k]")
		for range 8 { // on whichever connection the transaction had
			f.dial().Expect("KEYS *", "[l]")
		}
	})
}

func TestWatchesBelongToTheirClient(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		redis, f := startPair(t, flavor)
		ann, bob := f.dial(), f.dial()
		commit := func(client *testbed.Client, want string) {
			t.Helper()
			expectAll(t, client, "MULTI => OK", "SET done 1 => QUEUED", "EXEC => "+want)
		}
		ann.Expect("WATCH k", "OK")
		commit(ann, "[OK]")

		ann.Expect("WATCH k", "OK")
		bob.Expect("CL.THROTTLE k 5 1 1d", "[0 ...")
		commit(bob, "[OK]")
		commit(ann, "nil")

		expectAll(t, ann, "WATCH k => OK", "UNWATCH => OK")
		bob.Expect("DEL k", "1")
		commit(bob, "[OK]")
		commit(ann, "[OK]")

		expectAll(t, ann, "WATCH a => OK", "SELECT 1 => OK", "WATCH b => OK")
		bob.Expect("SET b 1", "OK")
		commit(ann, "[OK]")
		expectAll(t, ann, "GET done => 1", "WATCH b => OK", "SELECT 0 => OK")
		expectAll(t, bob, "SELECT 1 => OK", "SET b 1 => OK")
		commit(ann, "nil")

		ann.Expect("WATCH k", "OK")
		redis.Dial().Must("CLIENT", "KILL", "TYPE", "normal")
		ann.Do("WATCH", "j")
		ann.Expect("WATCH j", "OK")
		commit(ann, "nil") // nobody can say what became of k
	})
}

func TestACallThatChangesNothingDisturbsNoWatch(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		_, f := startPair(t, flavor)
		watcher, client := f.dial(), f.dial()
		expectAll(t, client, "CL.ACQUIRE s 2 1d keeper => [0 ...", "CL.ACQUIRE s 2 1ms gone => [0 ...", "CL.THROTTLE t 0 1 1d => [0 ...",
			"CL.WINDOW w 1 1d SLIDING => [0 ...", "CL.BUCKET b 1 1 1d => [0 ...", "CL.LEAKY l 0 1 1d => [0 ...", "SET timer 1 PX 2 => OK")
		awaitReply(t, client, "EXISTS timer", "0")
		watcher.Expect("WATCH s t w b l", "OK")
		expectAll(t, client, "CL.ACQUIRE s 1 1d gone => [1 1 0 ...", "CL.ACQUIRE s 2 1d new COST 0 => [0 2 1 ...", "CL.RELEASE s gone => 0",
			"CL.ALL ACQUIRE s 2 1d new AND BUCKET b 1 1 1d => [1 ...", "CL.THROTTLE t 0 1 1d => [1 ...", "CL.WINDOW w 1 1d SLIDING => [1 ...", "CL.LEAKY l 0 1 1d => [1 ...")
		expectAll(t, watcher, "MULTI => OK", "CL.RELEASE s keeper => QUEUED", "EXISTS s => QUEUED", "EXEC => [1 0]")
	})
}

func TestDatabases(t *testing.T) {
	t.Parallel()
	redis, f := startPair(t, testbed.Redis88, "--databases", "4")
	expectAll(t, f.dial(), "SELECT 2 => OK", "CL.THROTTLE k 0 1 1d => [0 ...", "CL.THROTTLE k 0 1 1d => [1 ...",
		"SELECT 9 => OK", "CL.THROTTLE k 0 1 1d => -ERR DB index is out of range", "SELECT 0 => OK",
		"MULTI => OK", "SELECT 9 => QUEUED", "SET stray 1 => QUEUED", "EXEC => -EXECABORT...", "DBSIZE => 0")
	expectAll(t, startProxy(t, "redis://"+redis.Addr+"/2").dial(), "CL.THROTTLE k 0 1 1d => [1 ...", "SELECT 1 => -ERR DB index is out of range: this proxy...", "SELECT 0 => OK")
}

func expectMessage(t *testing.T, client *testbed.Client, want string) {
	t.Helper()
	if got, err := client.Receive(); err != nil || got.String() != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}

// awaitNews publishes until the listener hears it. What is published while a proxy reconnects is lost.
func awaitNews(t *testing.T, publisher, listener *testbed.Client) {
	t.Helper()
	testbed.Eventually(t, func() error {
		publisher.Do("PUBLISH", "news", "again")
		if heard := listener.Do("PING").String(); heard != "[message news again]" {
			return errors.New("heard " + heard)
		}
		return nil
	})
}

func TestSubscriptionsSpanProxies(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		redis, f := startPair(t, flavor)
		ann, bob, cat, straight := f.dial(), f.dial(), startProxy(t, "redis://"+redis.Addr).dial(), redis.Dial()
		ann.Expect("SUBSCRIBE news", "[subscribe news 1]")
		bob.Expect("SUBSCRIBE news", "[subscribe news 1]")
		cat.Expect("PSUBSCRIBE n*", "[psubscribe n* 1]")
		expectAll(t, f.dial(), "PUBLISH nothing 0 => 1", "PUBLISH news 1 => 3")
		expectMessage(t, ann, "[message news 1]")
		expectMessage(t, bob, "[message news 1]")
		expectMessage(t, cat, "[pmessage n* nothing 0]")
		expectMessage(t, cat, "[pmessage n* news 1]")

		bob.Expect("UNSUBSCRIBE", "[unsubscribe news 0]")
		straight.Must("CLIENT", "KILL", "TYPE", "pubsub")
		awaitNews(t, straight, ann)
		bob.Expect("PING", "PONG")
		testbed.Check(t, ann.Close())
		awaitReply(t, straight, "PUBSUB NUMSUB news", "[news 0]")
	})
}

func TestBlockWaitsInTheProxy(t *testing.T) {
	t.Parallel()
	_, f := startPair(t, testbed.Redis88)
	waiter := f.dial()
	waiter.Expect("CL.LEAKY long 5 1 50s", "[0 ...")
	testbed.Check(t, waiter.Send(strings.Fields("CL.LEAKY long 5 1 50s BLOCK")))
	client := f.dial()
	awaitReply(t, client, "CL.LEAKY long 5 1 50s COST 0", "[0 6 4 ")
	testbed.Check(t, waiter.Close())

	started := time.Now()
	replies := client.Pipeline(strings.Fields("CL.LEAKY short 5 1 200ms"), strings.Fields("CL.LEAKY short 5 1 200ms BLOCK"))
	if wait := time.Duration(replies[1].Ints()[5]) * time.Millisecond; wait == 0 || time.Since(started) < wait {
		t.Errorf("a reply with a wait of %v came after %v", wait, time.Since(started))
	}
}

func TestManyExpiredHoldersTakeSeveralCalls(t *testing.T) {
	t.Parallel()
	_, f := startPair(t, testbed.Redis88)
	client := f.dial()
	for _, key := range []string{"plain", "queued"} {
		commands := [][]string{{"MULTI"}, {"CL.ACQUIRE", key, "9000", "1d", "keeper"}}
		for i := range 1500 {
			commands = append(commands, []string{"CL.ACQUIRE", key, "9000", "1s", fmt.Sprint(i)})
		}
		client.Pipeline(append(commands, []string{"EXEC"})...)
	}
	client.Must("SET", "timer", "1", "PX", "1001")
	awaitReply(t, client, "EXISTS timer", "0")
	expectAll(t, client, "CL.ACQUIRE plain 9000 1d new => [0 9000 8998 ...", "CL.RELEASE plain new => 1",
		"MULTI => OK", "CL.ACQUIRE queued 9000 1d new => QUEUED", "EXEC => [[0 9000 8998 ...")
}
