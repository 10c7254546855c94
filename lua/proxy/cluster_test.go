package proxy_test

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/testbed"
)

func TestRedisCluster(t *testing.T) {
	onEachFlavor(t, func(t *testing.T, flavor testbed.Flavor) {
		nodes := testbed.StartRedisCluster(t, flavor, 3)
		url := "redis://" + testbed.FreeAddr(t) + "?addr=" + nodes[1].Addr // the first seed is dead
		raceEveryLimiter(t, url)
		f := startProxy(t, url)
		keysNeedACommonTag(t, f.dial())
		everyMasterIsReached(t, f.dial())
		aMovingSlotIsFollowed(t, f, nodes)
		aScriptsOwnRedirectIsNotFollowed(t, f.dial(), nodes[2].Addr)

		listener, client := f.dial(), f.dial()
		listener.Expect("SUBSCRIBE news", "[subscribe news 1]")
		client.Expect("PUBLISH news 1", "1")
		expectMessage(t, listener, "[message news 1]")

		nodes[2].Kill() // it has the slot of "a", and not that of "c"
		expectAll(t, client, "CL.BUCKET a 9 1 1d => -CLUSTERDOWN ...", "CL.BUCKET c 9 1 1d => [0 9 8 ...")
	})
}

func keysNeedACommonTag(t *testing.T, client *testbed.Client) {
	expectAll(t, client,
		"CL.ALL WINDOW a 5 1d AND WINDOW b 5 1d => -CROSSSLOT on Redis Cluster the keys of one CL.ALL need a common hash tag...",
		"CL.ALL WINDOW {t}a 5 365d AND SAMPLE b 100 AND BUCKET {t}b 5 1 1d => [0 5 4 ...", "MGET a b => -CROSSSLOT ...",
		"SELECT 1 => -ERR SELECT is not allowed in cluster mode...", "SET a 1 => OK", "SET b 2 => OK", "GET a => 1", "GET b => 2",
		"MULTI => OK", "GET a => QUEUED", "GET b => QUEUED", "EXEC => -CROSSSLOT ...",
		"MULTI => OK", "FLUSHALL => QUEUED", "EXEC => -EXECABORT ...",
		"WATCH {t}c => OK", "WATCH a => -CROSSSLOT ...", "MULTI => OK", "INCR {t}c => QUEUED", "CL.RELEASE {t}d h => QUEUED", "EXEC => [1 0]")
}

func everyMasterIsReached(t *testing.T, client *testbed.Client) {
	const keys = 60
	sha := client.Must("SCRIPT", "LOAD", "return redis.call('INCR', KEYS[1])").Text
	lines := []string{"FLUSHALL => OK", "CL.POLICY LIST => [race]", "DBSIZE => 0", "SCRIPT EXISTS " + sha + " => [1]"}
	for i := range keys {
		lines = append(lines, fmt.Sprintf("EVALSHA %s 1 key%d => 1", sha, i))
	}
	expectAll(t, client, append(lines, fmt.Sprint("DBSIZE => ", keys), "SCRIPT FLUSH => OK", "SCRIPT EXISTS "+sha+" => [0]")...)
	scanned := map[string]bool{}
	for cursor, more := "0", true; more; more = cursor != "0" {
		page := client.Must("SCAN", cursor, "COUNT", "7").Items
		cursor = page[0].Text
		for _, key := range page[1].Items {
			scanned[key.Text] = true
		}
	}
	if listed := len(client.Must("KEYS", "*").Items); len(scanned) != keys || listed != keys {
		t.Errorf("SCAN found %d keys and KEYS %d, want %d", len(scanned), listed, keys)
	}
}

func aMovingSlotIsFollowed(t *testing.T, f *front, nodes []*testbed.Redis) {
	client, from, to := f.dial(), nodes[0].Dial(), nodes[1].Dial()
	slot := from.Must("CLUSTER", "KEYSLOT", "b").String()
	fromID, toID := from.Must("CLUSTER", "MYID").Text, to.Must("CLUSTER", "MYID").Text
	migrate := func(keys ...string) {
		from.Must(append([]string{"MIGRATE", "127.0.0.1", testbed.Port(nodes[1].Addr), "", "0", "10000", "KEYS"}, keys...)...)
	}
	round := 0
	useKeys := func() {
		round++
		left := fmt.Sprintf(" 9 1 1d => [0 9 %d ...", 9-round)
		expectAll(t, client, "CL.BUCKET {b}early"+left, "CL.BUCKET {b}late"+left, fmt.Sprintf("CL.BUCKET {b}new%d 9 1 1d => [0 9 8 ...", round),
			fmt.Sprint("EVAL return(redis.call('INCR',KEYS[1])) 1 {b}n => ", 2*round-1), fmt.Sprint("GET {b}n => ", 2*round-1), "MULTI => OK", "INCR {b}n => QUEUED", fmt.Sprintf("EXEC => [%d]", 2*round))
	}
	useKeys()
	to.Must("CLUSTER", "SETSLOT", slot, "IMPORTING", fromID)
	from.Must("CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
	migrate("{b}early", "{b}n")
	useKeys()
	migrate(strings.Fields(strings.Trim(from.Must("CLUSTER", "GETKEYSINSLOT", slot, "100").String(), "[]"))...)
	for _, node := range []*testbed.Client{to, from} {
		node.Must("CLUSTER", "SETSLOT", slot, "NODE", toID)
	}
	useKeys()
}

func aScriptsOwnRedirectIsNotFollowed(t *testing.T, client *testbed.Client, owner string) {
	text := "MOVED 15495 " + owner
	if got := client.Do("EVAL", "redis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1])", "1", "{a}runs", text); got.Text != text {
		t.Errorf("got %s, want the script's error", got)
	}
	client.Expect("GET {a}runs", "1")
}

func TestFollowsARedisClusterFailover(t *testing.T) {
	t.Parallel()
	master, bus := testbed.StartRedisCluster(t, testbed.Redis88, 1)[0], testbed.Port(testbed.FreeAddr(t))
	standby := testbed.StartRedis(t, testbed.Redis88, "--cluster-enabled", "yes", "--cluster-port", bus)
	replica := standby.Dial()
	master.Dial().Must("CLUSTER", "MEET", "127.0.0.1", testbed.Port(standby.Addr), bus)
	awaitReply(t, replica, "CLUSTER REPLICATE "+master.Dial().Must("CLUSTER", "MYID").Text, "OK")
	client := startProxy(t, "redis://"+master.Addr+"?addr="+standby.Addr).dial()
	client.Expect("CL.BUCKET k 9 1 1d COST 4", "[0 9 5 ...")
	awaitReply(t, replica, "DBSIZE", "1")

	master.Kill()
	replica.Must("CLUSTER", "FAILOVER", "TAKEOVER")
	awaitReply(t, client, "CL.BUCKET k 9 1 1d", "[0 9 4 ")
}
