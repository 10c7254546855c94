// Package scripts tests users' scripts on a real cluster.
package scripts

import (
	"crypto/sha1"
	"fmt"
	"strings"
	"testing"

	"sluice/internal/testbed"
)

func TestScriptsOnACluster(t *testing.T) {
	if testing.Short() {
		t.Skip("only drives other processes")
	}
	cluster := testbed.StartCluster(t, 3)
	leader, client := cluster.Leader(), cluster.Follower().Dial()

	const sent = "return redis.call('incrby', KEYS[1], 10)"
	sentSHA := fmt.Sprintf("%x", sha1.Sum([]byte(sent)))
	loadedSHA := client.Must("SCRIPT", "LOAD", "return redis.call('incr', KEYS[1])").Text
	count := client.Must("EVAL", sent, "1", "count").Int
	runBothOn := func(nodes []*testbed.Node) {
		t.Helper()
		for _, node := range nodes {
			client := node.Dial()
			client.Expect("EVALSHA "+loadedSHA+" 1 count", fmt.Sprint(count+1))
			client.Expect("EVALSHA "+sentSHA+" 1 count", fmt.Sprint(count+11))
			count += 11
		}
	}

	for source, budget := range map[string]string{
		"while true do pcall(function() while true do end end) end": "time budget",
		"for i = 1, 1e9 do redis.call('set', 'key' .. i, i) end":    "budget",
	} {
		if reply := client.Do("EVAL", source, "0").String(); !strings.Contains(reply, budget) {
			t.Errorf("%s: %s", source, reply)
		}
		if !leader.Leads() {
			t.Fatalf("%s cost the leader its place", source)
		}
	}
	runBothOn(cluster.Nodes)

	leader.Kill()
	runBothOn(cluster.Others(leader))

	cluster.Kill()
	cluster.Start()
	runBothOn(cluster.Nodes)
}
