package main

import (
	"crypto/sha1"
	"fmt"
	"strings"

	"sluice/internal/testbed"
)

// A row compares two sides.
type row struct {
	group, name  string
	ours, theirs side
	depth        int
	connections  int
	// target is the ratio of our rate to theirs that the row should reach, if it has one.
	target float64
}

type side struct {
	setup setup
	work  workload
}

func (r row) id() string { return r.group + "/" + r.name }

// Rates at which no run is refused, and no key expires during one.
const (
	manyKeysRate = " 1000000 1 3600"
	hotKeyRate   = " 100000000 1 60"
)

var throttle = limiter("CL.THROTTLE", manyKeys, "CL.THROTTLE "+aKey+manyKeysRate)

// scripted is a workload that loads a script and calls it by its hash.
func scripted(w workload, source string, args ...string) workload {
	w.setup = [][]string{{"SCRIPT", "LOAD", source}}
	w.call = [][]string{append([]string{"EVALSHA", fmt.Sprintf("%x", sha1.Sum([]byte(source)))}, args...)}
	return w
}

// gcraScript is CL.THROTTLE as a Redis user would script it.
func gcraScript(t testbed.T, rate string) workload {
	return ownScript(t, "gcra.lua", "1 gcra:"+keySlot+rate, notLimited)
}

func refusing(w workload) workload {
	w.name, w.keys, w.share = w.name+" refusing one key", 1, 0
	return w
}

func throttleRows(t testbed.T) []row {
	gcra := gcraScript(t, manyKeysRate)
	redis, replicated := side{oneRedis, gcra}, side{replicatedRedis, gcra}
	memory, cluster := side{inMemory, throttle}, side{atLeader, throttle}
	flood := refusing(limiter("CL.THROTTLE", 1, "CL.THROTTLE "+aKey+" 0 1 3600"))
	increx := workload{name: "INCREX", keys: manyKeys, call: commands("INCREX " + aKey + " UBOUND 1000000 EX 3600 ENX")}
	window := limiter("CL.WINDOW", manyKeys, "CL.WINDOW "+aKey+" 1000000 1h")
	return grouped("throttle", []row{
		{name: "memory-16", ours: memory, theirs: redis, depth: 16, target: 4},
		{name: "memory-1", ours: memory, theirs: redis, depth: 1, target: 1.3},
		{name: "cluster-replicated-16", ours: cluster, theirs: replicated, depth: 16, target: 3},
		{name: "cluster-replicated-1", ours: cluster, theirs: replicated, depth: 1, target: 2},
		{name: "cluster-128", ours: cluster, theirs: redis, depth: 128, target: 3},
		{name: "cluster-16", ours: cluster, theirs: redis, depth: 16, target: 1.5},
		{name: "cluster-1", ours: cluster, theirs: redis, depth: 1},
		{name: "cluster-refusals-1", ours: side{atLeader, flood}, theirs: side{oneRedis, refusing(gcraScript(t, " 0 1 3600"))}, depth: 1, target: 1.2},
		{name: "follower-16", ours: side{atFollower, throttle}, theirs: cluster, depth: 16, target: 0.7},
		{name: "durable-16", ours: side{oneNode, throttle}, theirs: redis, depth: 16},
		{name: "proxy-16", ours: side{proxy, throttle}, theirs: redis, depth: 16, target: 1},
		{name: "proxy-1", ours: side{proxy, throttle}, theirs: redis, depth: 1},
		{name: "proxy-one-connection", ours: side{proxy, throttle}, theirs: redis, depth: 1, connections: 1},
		{name: "window-increx-16", ours: side{inMemory, window}, theirs: side{oneRedis, increx}, depth: 16, target: 1.3},
	})
}

// metricsRows show what counting decisions and the most refused keys costs.
func metricsRows() []row {
	refusals := limiter("CL.THROTTLE refusing many keys", manyKeys, "CL.THROTTLE "+aKey+" -1 1 3600")
	refusals.share = 0
	return grouped("metrics", []row{
		{name: "admitted", ours: side{inMemory, throttle}, theirs: side{uncounted, throttle}, depth: 16, target: 0.95},
		{name: "refused", ours: side{inMemory, refusals}, theirs: side{uncounted, refusals}, depth: 16, target: 0.95},
	})
}

// acquire takes a slot and frees it, beside others that stay held.
func acquire(keys, held int) workload {
	w := limiter("CL.ACQUIRE and CL.RELEASE", keys, "CL.ACQUIRE "+aKey+" 1000000 1h "+serialSlot, "CL.RELEASE "+aKey+" "+serialSlot)
	w.weight = 2
	for holder := range held {
		w.setup = append(w.setup, strings.Fields(fmt.Sprintf("CL.ACQUIRE user:%09d 1000000 1h held%08d", 0, holder)))
	}
	if held > 0 {
		w.name += fmt.Sprintf(", %d holders", held)
	}
	return w
}

func limiterRows() []row {
	var rows []row
	add := func(name string, target float64, ours, theirs workload) {
		rows = append(rows, row{name: name, ours: side{inMemory, ours}, theirs: side{inMemory, theirs}, depth: 16, target: target})
	}
	for _, spread := range []struct {
		name string
		keys int
		rate string
	}{{"many", manyKeys, manyKeysRate}, {"hot", 1, hotKeyRate}} {
		base := limiter("CL.THROTTLE", spread.keys, "CL.THROTTLE "+aKey+spread.rate)
		one := func(name, line string) {
			label := strings.Fields(line)[0]
			if strings.HasSuffix(line, "SLIDING") {
				label += " SLIDING"
			}
			add(name+"-"+spread.name, 0.8, limiter(label, spread.keys, line), base)
		}
		one("window", "CL.WINDOW "+aKey+" 100000000 1h")
		one("sliding", "CL.WINDOW "+aKey+" 100000000 1m SLIDING")
		one("bucket", "CL.BUCKET "+aKey+spread.rate)
		one("leaky", "CL.LEAKY "+aKey+" 100000000 1 0.25")
		add("acquire-"+spread.name, 0.8, acquire(spread.keys, 0), base)

		all := fmt.Sprintf("CL.ALL WINDOW seco:%[1]s 100000000 1s AND WINDOW hour:%[1]s 100000000 1h AND BUCKET user:%[1]s%s", keySlot, spread.rate)
		add("all-"+spread.name, 0.4, limiter("CL.ALL of three", spread.keys, all), base)
		check := limiter("CL.CHECK of three", spread.keys, "CL.CHECK api "+aKey)
		check.setup = commands("CL.POLICY SET api WINDOW 100000000 1s AND WINDOW 100000000 1h AND BUCKET" + spread.rate)
		add("check-"+spread.name, 0.4, check, base)
	}
	sample := limiter("CL.SAMPLE", manyKeys, "CL.SAMPLE "+aKey+" 50")
	sample.share = 0.5
	add("sample", 0.8, sample, throttle)
	// Each key is called many times in a hundredth of the long period, so its log is as long as one can be.
	add("sliding-large", 0.5,
		limiter("CL.WINDOW SLIDING, limit 1000000", 1000, "CL.WINDOW "+aKey+" 1000000 500ms SLIDING"),
		limiter("CL.WINDOW SLIDING, limit 100", 1000, "CL.WINDOW "+aKey+" 100 5ms SLIDING"))
	add("acquire-large", 0.5, acquire(1, 100_000), acquire(1, 10))
	return grouped("limiter", rows)
}

func grouped(group string, rows []row) []row {
	for i := range rows {
		rows[i].group = group
	}
	return rows
}
