// Package libraries drives real rate-limit libraries, unmodified and with default clients.
//
// Each language has a small program that takes a limiter's name, an address, a key, a limit an hour
// and a number of calls, and prints "true" or "false" for each call. Any error ends it.
package libraries

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"sluice/internal/testbed"
)

// Language is a runtime, with the limiters that its program knows.
type Language struct {
	Name     string
	Limiters []string
	prepare  func(t testbed.T, dir string) []string
}

// Languages lists everything that can be driven.
var Languages = []Language{
	{"go", []string{"redis_rate", "ulule", "throttled", "go-zero-period", "go-zero-token", "rueidis"}, prepareGo},
	{"node", []string{
		"rate-limiter-flexible/ioredis", "rate-limiter-flexible/node-redis", "rate-limit-redis/ioredis", "rate-limit-redis/node-redis",
		"rolling-rate-limiter/ioredis", "rolling-rate-limiter/node-redis",
	}, prepareNode},
	{"python", []string{"limits/fixed-window", "limits/moving-window", "limits/sliding-window-counter"}, preparePython},
}

// Driver is one language's program, ready to run.
type Driver struct{ command []string }

// Prepare builds or finds the language's program. Without its runtime the test is skipped.
func (l Language) Prepare(t testbed.T) Driver {
	t.Helper()
	return Driver{l.prepare(t, filepath.Join(testbed.Root(t), "integration", "libraries", l.Name))}
}

// Drive makes calls for one key from a new process, and returns which were admitted.
func (d Driver) Drive(t testbed.T, limiter, addr, key string, limit, calls int) (admitted []bool) {
	t.Helper()
	args := append([]string{}, d.command[1:]...)
	output, code := testbed.Exec(t, d.command[0], append(args, limiter, addr, key, strconv.Itoa(limit), strconv.Itoa(calls))...)
	for word := range strings.FieldsSeq(output) {
		verdict, err := strconv.ParseBool(word)
		if err != nil {
			break
		}
		admitted = append(admitted, verdict)
	}
	if code != 0 || len(admitted) != calls {
		t.Fatalf("%s ended with code %d:\n%s", limiter, code, output)
	}
	return admitted
}

func prepareGo(t testbed.T, dir string) []string {
	program := filepath.Join(t.TempDir(), "drive")
	build := exec.Command(testbed.Program(t, "go", "the Go toolchain"), "build", "-C", dir, "-o", program)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", dir, err, output)
	}
	return []string{program}
}

func prepareNode(t testbed.T, dir string) []string {
	node := testbed.Program(t, "node", "Node.js 26 or later")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		testbed.Missing(t, "the Node libraries are not installed: run npm ci --prefix integration/libraries/node")
	}
	return []string{node, filepath.Join(dir, "drive.js")}
}

func preparePython(t testbed.T, dir string) []string {
	python := cmp.Or(os.Getenv("SLUICE_TEST_PYTHON"), "python3")
	if exec.Command(python, "-c", "import redis, limits.strategies as s; s.SlidingWindowCounterRateLimiter").Run() != nil {
		testbed.Missing(t, "%s lacks the packages in integration/libraries/python/requirements.txt: "+
			"install them, or set SLUICE_TEST_PYTHON to a Python that has them", python)
	}
	return []string{python, filepath.Join(dir, "drive.py")}
}
