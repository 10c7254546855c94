package integration_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/internal/testbed"
)

func TestABadFrameClosesOnlyItsConnection(t *testing.T) {
	inEachMode(t, func(t *testing.T, n *testbed.Node) {
		bystander := n.Dial()
		for i, frame := range []string{
			"*1\r\n$9223372036854775807\r\n",
			"*1\r\n$-2\r\n",
			"*99999999999\r\n",
			"*1\r\n$999999999\r\n",
			"*1\r\n:1\r\n",
			"*1\r\n$4\r\nPINGxx",
			"GET \"unclosed\r\n",
			strings.Repeat("x", 64<<10+100),
		} {
			client := n.Dial()
			_, err := client.Write(append(testbed.AppendCommand(nil, "INCR", "before"), frame...))
			testbed.Check(t, err)
			for _, want := range []string{strconv.Itoa(i + 1), "-ERR Protocol error"} {
				if reply, err := client.Receive(); err != nil || !strings.HasPrefix(reply.String(), want) {
					t.Fatalf("%.30q: got %v, %v; want %s", frame, reply, err, want)
				}
			}
			if _, err := client.Receive(); !errors.Is(err, io.EOF) {
				t.Errorf("%.30q: got %v, want the connection closed", frame, err)
			}
			bystander.Expect("GET before", strconv.Itoa(i+1))
		}
	})
}

// growsAtMost fails the test if a node's resident memory has passed what it is now by bytes, when check is called.
func growsAtMost(t *testing.T, n *testbed.Node, bytes int) (check func()) {
	before := n.Resident()
	return func() {
		t.Helper()
		if grew := n.Resident() - before; grew > bytes {
			t.Fatalf("the node grew by %d MB, want at most %d", grew>>20, bytes>>20)
		}
	}
}

func TestAnAnnouncedLengthTakesNoMemory(t *testing.T) {
	inParallel(t)
	n := testbed.StartNode(t, "--memory")
	before := n.Stat("used_memory_runtime") // resident memory would not show pages that were only reserved
	for range 200 {
		client := n.Dial()
		_, err := io.WriteString(client, "PING\r\n*1000000\r\n$3\r\nSET\r\n$16000000\r\nx")
		testbed.Check(t, err)
		_, err = client.Receive()
		testbed.Check(t, err)
	}
	if grew := n.Stat("used_memory_runtime") - before; grew > 32<<20 {
		t.Errorf("the node took %d MB for 3 GB that were only announced", grew>>20)
	}
}

func TestAClientThatNeverReadsCannotExhaustMemory(t *testing.T) {
	inEachMode(t, func(t *testing.T, n *testbed.Node) {
		bystander, deaf := n.Dial(), n.Dial()
		bystander.Must("SET", "large", strings.Repeat("x", 256<<10))
		check := growsAtMost(t, n, 512<<20)
		requests := bytes.Repeat(testbed.AppendCommand(nil, "GET", "large"), 4096) // for 1 GB of replies
		for i := range 20 {
			testbed.Check(t, deaf.SetWriteDeadline(time.Now().Add(50*time.Millisecond)))
			written, _ := deaf.Write(requests) // the node may stop reading, or hang up
			requests = append(requests[written:], requests[:written]...)
			bystander.Expect("INCR served", strconv.Itoa(i+1))
			check()
			time.Sleep(25 * time.Millisecond) // spreads the samples over the time in which replies pile up
		}
	})
}

func TestTenThousandIdleClientsCostLittle(t *testing.T) {
	inParallel(t)
	const idle = 10_000
	n := testbed.StartNode(t, "--memory")
	if n.Stat("maxclients") < idle+100 {
		testbed.Missing(t, "raise the limit on open files above %d, with ulimit -n", idle+500)
	}
	check := growsAtMost(t, n, idle*24<<10)
	first := n.Dial()
	for range idle {
		n.Dial().Expect("PING", "PONG")
	}
	check()
	if got := race(t, []*testbed.Node{n}, limitsOf1000[0]); got != 1000 {
		t.Errorf("admitted %d, want 1000", got)
	}
	first.Expect("PING", "PONG")
}

func TestABadArgumentIsNamedAndChangesNothing(t *testing.T) {
	inEachMode(t, func(t *testing.T, n *testbed.Node) {
		client := n.Dial()
		for line, named := range map[string]string{
			"CL.THROTTLE k 5 0 60":                            "count",
			"CL.THROTTLE k five 1 60":                         "max_burst",
			"CL.WINDOW k 5":                                   "period",
			"CL.WINDOW k 5 400d":                              "period",
			"CL.WINDOW k 5 1m COST 1 COST 2":                  "COST",
			"CL.WINDOW k 5 1m SIDEWAYS":                       "SIDEWAYS",
			"CL.BUCKET k 5 1 1s MAXWAIT":                      "MAXWAIT",
			"CL.BUCKET k 10000000000000 1 1s":                 "capacity",
			"CL.LEAKY k -2 1 1s":                              "queue",
			"CL.ACQUIRE k 5 1s":                               "holder",
			"CL.SAMPLE k 101":                                 "percent",
			"CL.ALL WINDOW k 5 1m AND WINDOW other 5 forever": "period",
		} {
			form := strings.Fields(line)[0]
			if got := client.Do(strings.Fields(line)...).String(); !strings.HasPrefix(got, "-ERR ") || !strings.Contains(got, named) || !strings.Contains(got, form+" ") {
				t.Errorf("%s: got %s, want an error that names %s and shows the form", line, got, named)
			}
		}
		tooMany := words("CL.ALL WINDOW k 5 1m")
		for i := range 32 {
			tooMany = append(tooMany, words("AND WINDOW k%d 5 1m", i)...)
		}
		if got := client.Do(tooMany...).String(); !strings.HasPrefix(got, "-ERR ") || !strings.Contains(got, "32") {
			t.Errorf("33 limits: got %s, want an error that states the limit", got)
		}
		client.Expect("DBSIZE", "0")
	})
}

func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	testbed.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	}))
	return files
}

// refusesToStart expects a node to end with a message that names the cause, and its directory to be as it was.
func refusesToStart(t *testing.T, n *testbed.Node, cause string) {
	t.Helper()
	before := readTree(t, n.Dir)
	sluiceRefuses(t, cause, n.Args...)
	if !maps.Equal(before, readTree(t, n.Dir)) {
		t.Error("the data directory was changed")
	}
}

func TestAnUnusableDataDirectoryStopsTheStart(t *testing.T) {
	inParallel(t)
	source := testbed.StartNode(t, oftenSnapshots...)
	writeEveryKind(source)
	snapshotAll(t, testbed.Of(source))
	source.Term()
	source.SetFlag(oftenSnapshots[0], "")
	source.Start()
	source.Dial().Must("SET", "last", "a value in the log")

	t.Run("in use", func(t *testing.T) {
		source.Pause() // so that any change is the second node's
		defer source.Resume()
		second := testbed.NewNode(t)
		second.Dir = source.Dir
		second.SetFlag("--data-dir", source.Dir)
		refusesToStart(t, second, "in use")
	})
	source.Term()

	snapshot := filepath.Join("snapshots", filepath.Base(source.Snapshot()), "state.bin")
	halve := func(data []byte) []byte { return data[:len(data)/2] }
	replace := func(pattern, with string) func([]byte) []byte {
		return func(data []byte) []byte { return regexp.MustCompile(pattern).ReplaceAll(data, []byte(with)) }
	}
	for _, harm := range []struct {
		name, file, cause string
		change            func([]byte) []byte // or else the file is removed
	}{
		{"newer format", "node.json", "newer", replace(`"format": \d+`, `"format": 999`)},
		{"identity cut short", "node.json", "damaged", halve},
		{"identity missing", "node.json", "damaged", nil},
		{"log missing", "raft.db", "damaged", nil},
		{"log cut short", "raft.db", "damaged", func(data []byte) []byte { return data[:10_000] }},
		{"log entry changed", "raft.db", "damaged", replace("a value in the log", "a va1ue in the log")},
		{"snapshot missing", snapshot, "damaged", nil},
		{"snapshot cut short", snapshot, "damaged", halve},
		{"snapshot changed", snapshot, "damaged", replace("kept", "lost")},
	} {
		t.Run(harm.name, func(t *testing.T) {
			n := testbed.NewNode(t)
			testbed.Check(t, os.CopyFS(n.Dir, os.DirFS(source.Dir)))
			path := filepath.Join(n.Dir, harm.file)
			data, err := os.ReadFile(path)
			testbed.Check(t, errors.Join(err, os.Remove(path)))
			if harm.change != nil {
				testbed.Check(t, os.WriteFile(path, harm.change(data), 0o600))
			}
			refusesToStart(t, n, harm.cause)
		})
	}
}

func TestADataDirectoryOfAnotherCluster(t *testing.T) {
	inParallel(t)
	ours, theirs := testbed.StartCluster(t, 3), testbed.StartCluster(t, 3)
	writeEveryKind(ours.Leader())
	theirs.Settle()
	theirs.Kill()
	n := ours.Follower()
	n.Wipe()
	testbed.Check(t, os.CopyFS(n.Dir, os.DirFS(theirs.Nodes[0].Dir)))
	refusesToStart(t, n, "another cluster")
	readEveryKind(t, ours.Leader())
}
