package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sluice/integration/libraries"
	"sluice/internal/testbed"
	"sluice/resp"
)

// libraryLimit is an hour's calls for each key: more than a run makes.
const libraryLimit = 10_000

// withinLimit reads a reply whose first integer is 1 for an admitted call, or else the count so far.
func withinLimit(replies []byte) bool {
	element, rest, _ := resp.ReadElement(replies)
	if element.Kind == resp.KindArray {
		element, _, _ = resp.ReadElement(rest)
	}
	return element.Kind == resp.KindInt && element.Int >= 1 && element.Int <= libraryLimit
}

// ownScript is a workload that runs a file in testdata.
func ownScript(t testbed.T, file, args string, admitted func([]byte) bool) workload {
	source, err := os.ReadFile(filepath.Join(testbed.Root(t), "integration", "testdata", file))
	testbed.Check(t, err)
	return scripted(workload{name: file, keys: manyKeys, admitted: admitted, share: 1}, string(source), strings.Fields(args)...)
}

// scriptedLibraries names each library's script, and the limiter of package libraries that sends it.
var scriptedLibraries = []struct{ name, limiter string }{
	{"redis_rate", "redis_rate"},
	{"ulule", "ulule"},
	{"throttled", "throttled"},
	{"go-zero-period", "go-zero-period"},
	{"go-zero-token", "go-zero-token"},
	{"rate-limiter-flexible", "rate-limiter-flexible/ioredis"},
	{"rate-limit-redis", "rate-limit-redis/ioredis"},
	{"limits-fixed", "limits/fixed-window"},
	{"limits-moving", "limits/moving-window"},
	{"limits-sliding", "limits/sliding-window-counter"},
}

// A recorder learns what libraries send by running them against a Redis.
type recorder struct {
	t       testbed.T
	drivers map[string]libraries.Driver
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// watch returns the commands that a limiter sends for two calls on keySlot.
func (r *recorder) watch(limiter string) (sent [][]string) {
	language := libraries.Languages[slices.IndexFunc(libraries.Languages, func(l libraries.Language) bool { return slices.Contains(l.Limiters, limiter) })]
	if _, ready := r.drivers[language.Name]; !ready {
		r.drivers[language.Name] = language.Prepare(r.t)
	}
	apart(r.t, limiter, func(t testbed.T) { sent = record(t, r.drivers[language.Name], limiter) })
	return sent
}

func record(t testbed.T, driver libraries.Driver, limiter string) (sent [][]string) {
	redis := testbed.StartRedis(t, testbed.Redis88)
	monitor := redis.Dial()
	monitor.Must("MONITOR")
	const key, end = "KEYMARKER", "ENDMARKER"
	driver.Drive(t, limiter, redis.Addr, key, libraryLimit, 2)
	redis.Dial().Must("ECHO", end)
	for {
		line, err := monitor.Receive()
		testbed.Check(t, err)
		if strings.Contains(line.Text, end) {
			return sent
		}
		var args []string
		for _, word := range quoted.FindAllString(line.Text, -1) {
			arg, err := strconv.Unquote(word)
			testbed.Check(t, err)
			args = append(args, strings.ReplaceAll(arg, key, keySlot))
		}
		sent = append(sent, args)
	}
}

// script is a workload that repeats a library's last script call over many keys. A time among its
// arguments stands still.
func (r *recorder) script(name, limiter string) workload {
	w := workload{name: name, keys: manyKeys, admitted: withinLimit, share: 1}
	for _, args := range r.watch(limiter) {
		switch strings.ToUpper(args[0]) {
		case "SCRIPT":
			w.setup = append(w.setup, args)
		case "EVAL":
			w.setup, w.call = append(w.setup, []string{"SCRIPT", "LOAD", args[1]}), [][]string{args}
		case "EVALSHA":
			w.call = [][]string{args}
		}
	}
	if w.call == nil {
		r.t.Fatalf("%s ran no script", limiter)
	}
	if name == "throttled" {
		// Its script swaps a value that the client has read. Swapping each key's value for itself always succeeds.
		args := w.call[0]
		args[5], args[6] = args[4], "3600"
		w.setup = append(w.setup, forEachKey("SET "+args[3]+" "+args[4])...)
	}
	return w
}

func forEachKey(line string) (setup [][]string) {
	for key := range manyKeys {
		setup = append(setup, strings.Fields(strings.ReplaceAll(line, keySlot, fmt.Sprintf("%0*d", len(keySlot), key))))
	}
	return setup
}

// scriptRows runs the same scripts on both sides. Only the libraries whose rows are wanted need be installed.
func scriptRows(t testbed.T, wanted func(id string) bool) []row {
	pair := func(w workload) []row {
		return grouped("script", []row{
			{name: w.name + "-memory", ours: side{inMemory, w}, theirs: side{oneRedis, w}, depth: 16, target: 2},
			{name: w.name + "-cluster", ours: side{atLeader, w}, theirs: side{replicatedRedis, w}, depth: 16, target: 2},
		})
	}
	rows := slices.Concat(
		pair(gcraScript(t, manyKeysRate)),
		pair(ownScript(t, "hash-bucket.lua", "1 "+aKey+" 10000 1", withinLimit)),
		pair(ownScript(t, "zset-log.lua", "1 "+aKey+" 10000 1000 "+serialSlot, withinLimit)))
	r := &recorder{t: t, drivers: map[string]libraries.Driver{}}
	for _, library := range scriptedLibraries {
		w := workload{name: library.name}
		if slices.ContainsFunc(pair(w), func(r row) bool { return wanted(r.id()) }) {
			w = r.script(library.name, library.limiter)
		}
		rows = append(rows, pair(w)...)
	}
	return rows
}

// commandRows runs the same plain commands on both sides: those that the libraries send, and one of each other family.
func commandRows() []row {
	var rows []row
	add := func(name, prepare string, lines ...string) {
		w := workload{keys: manyKeys, call: commands(lines...)}
		for _, args := range w.call {
			w.name = strings.TrimSpace(w.name + " " + args[0])
		}
		if prepare != "" {
			w.setup = forEachKey(prepare)
		}
		rows = append(rows, row{name: name, ours: side{inMemory, w}, theirs: side{oneRedis, w}, depth: 16, target: 1})
	}
	const stored = "SET " + aKey + " 1799098632422667000"
	add("time", "", "TIME")
	add("get", stored, "GET "+aKey)
	add("set-nx", "", "SET "+serialSlot+" 1799098632422667000 NX")
	add("expire", stored, "EXPIRE "+aKey+" 3600")
	add("incr", "", "INCR "+aKey)
	add("incr-expire", "", "INCR "+aKey, "EXPIRE "+aKey+" 3600 NX")
	// This is rolling-rate-limiter's block. Its ids are drawn from a few, or the faster side would come to read larger sets.
	add("multi-rolling", "", "MULTI", "ZREMRANGEBYSCORE "+aKey+" 0 1000000000000000",
		"ZADD "+aKey+" "+microSlot+" 02e1fe70-2c4c-4c7b-88f2-c338080"+fewSlot, "ZRANGE "+aKey+" 0 -1 WITHSCORES", "EXPIRE "+aKey+" 3600", "EXEC")
	add("multi-incr", "", "MULTI", "INCR "+aKey, "PEXPIRE "+aKey+" 3600000", "EXEC")
	add("hincrby", "", "HINCRBY "+aKey+" "+fewSlot+" 1")
	add("lpush-ltrim", "", "LPUSH "+aKey+" "+microSlot, "LTRIM "+aKey+" 0 4")
	add("set-4kb", "", "SET "+aKey+" "+strings.Repeat("x", 4096))
	add("zadd-large", "ZADD large "+keySlot+" "+aKey, "ZADD large "+microSlot+" "+aKey)
	return grouped("command", rows)
}
