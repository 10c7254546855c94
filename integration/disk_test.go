package integration_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/faults"
	"sluice/internal/testbed"
)

func TestAHealthyNodeTakesOverFromABadDisk(t *testing.T) {
	for _, disk := range []faults.Disk{faults.DiskFull, faults.DiskFailing, faults.DiskHung} {
		t.Run(string(disk), func(t *testing.T) {
			inParallel(t)
			c := testbed.StartFaultyCluster(t, 3)
			sick := c.Leader()
			healthy := testbed.Of(c.Others(sick)...)
			load := startTraffic(t, healthy.Nodes...)
			c.SetDisk(sick, disk)
			healthy.Leader()
			load.flows()
			c.SetDisk(sick, faults.DiskSound)
			c.Settle()
			c.MoveLead(sick)
			load.chargedOnce(sick)
		})
	}
}

func TestALoneNodeWithABadDiskAcknowledgesNothingFalsely(t *testing.T) {
	for _, disk := range []faults.Disk{faults.DiskFull, faults.DiskHung} {
		t.Run(string(disk), func(t *testing.T) {
			inParallel(t)
			c := testbed.NewFaultyCluster(t, 1)
			n := c.Nodes[0]
			n.SetFlag("--peers", "")
			n.Start()
			client := n.Dial()
			acknowledged := client.Must("INCR", "count")
			c.SetDisk(n, disk)
			n.Await(func() error {
				reply := client.Do("INCR", "count")
				if reply.Err() != nil {
					return nil
				}
				acknowledged = reply
				return fmt.Errorf("write %v was acknowledged", reply)
			})
			n.Kill()
			c.SetDisk(n, faults.DiskSound)
			n.Start()
			n.Dial().Expect("GET count", acknowledged.String())
		})
	}
}

func TestAFileSystemThatFillsGivesErrorsUntilItHasRoom(t *testing.T) {
	inParallel(t)
	const size = 16 << 20
	n, mount := testbed.NewNode(t, oftenSnapshots...), t.TempDir()
	n.SetFlag("--data-dir", filepath.Join(mount, "data"))
	script := fmt.Sprintf(`mount -t tmpfs -o size=%d tmpfs "$0" && exec "$@"`, size)
	n.Process = inNamespace(t, "--mount", append([]string{"sh", "-c", script, mount, testbed.Binary(t)}, n.Args...))
	n.Start()
	inside := fmt.Sprintf("/proc/%d/root%s", n.PID(), mount)
	client, item := n.Dial(), strings.Repeat("x", 20_000)
	acknowledged := client.Must("RPUSH", "items", item).Int

	ballast := filepath.Join(inside, "ballast")
	if err := os.WriteFile(ballast, make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the file system gave %v", err)
	}
	n.Await(func() error {
		reply := client.Do("RPUSH", "items", item)
		if reply.Err() != nil {
			return nil
		}
		acknowledged = reply.Int
		return fmt.Errorf("write %v was acknowledged", reply)
	})
	if got := client.Do("RPUSH", "items", item).String(); !strings.HasPrefix(got, "-CLUSTERDOWN ") || !strings.Contains(got, "no space") {
		t.Errorf("got %s, want an error that names the cause", got)
	}

	// What is on the full disk holds every acknowledged write.
	n.Pause()
	crashed := testbed.NewNode(t)
	testbed.Check(t, os.CopyFS(crashed.Dir, os.DirFS(filepath.Join(inside, "data"))))
	n.Resume()
	testbed.Check(t, os.Remove(ballast))
	crashed.Start()
	n.AwaitReady()
	for _, node := range []*testbed.Node{crashed, n} {
		if length := node.Dial().Must("RPUSH", "items", "last").Int - 1; length != acknowledged && length != acknowledged+1 {
			t.Errorf("there are %d items, after %d acknowledged and one unknown", length, acknowledged)
		}
	}
}
