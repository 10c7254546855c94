package testbed

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Program finds a program on PATH. Without it the test is skipped, saying how to get it.
func Program(t T, name, howToGet string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s is needed: %s", name, howToGet)
	}
	return path
}

// Root returns the top of the source tree, also from a module nested in it.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	Check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if text, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil && bytes.HasPrefix(text, []byte("module sluice\n")) {
			return dir
		}
	}
	t.Fatalf("run this inside the sluice source tree")
	return ""
}

// Build chooses how the sluice binary is compiled.
type Build struct {
	// Faults compiles in the fault hooks.
	Faults bool
	// Race compiles in the race detector. SLUICE_TEST_RACE=1 sets it for every build.
	Race bool
}

var (
	building sync.Mutex
	binaries = map[Build]string{}
)

// Binary returns the path of sluice, built from this tree.
func Binary(t T) string {
	t.Helper()
	return Build{}.Binary(t)
}

// Binary returns the path of this build of sluice. It is compiled once a run, and kept in the user's
// cache directory so that packages share it.
func (b Build) Binary(t T) string {
	t.Helper()
	b.Race = b.Race || os.Getenv("SLUICE_TEST_RACE") == "1"
	building.Lock()
	defer building.Unlock()
	if binaries[b] == "" {
		binaries[b] = b.compile(t)
	}
	return binaries[b]
}

func (b Build) compile(t T) string {
	t.Helper()
	root := Root(t)
	Check(t, touchSources(root))
	cache, err := os.UserCacheDir()
	Check(t, err)
	dir := filepath.Join(cache, "sluice-test", fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, root, b))))
	Check(t, os.MkdirAll(dir, 0o755))
	lock, err := os.Open(dir)
	Check(t, err)
	defer func() { _ = lock.Close() }()
	Check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))

	path := filepath.Join(dir, "sluice")
	args := []string{"build", "-buildvcs=false", "-o", path}
	if b.Faults {
		args = append(args, "-tags", "faults")
	}
	if b.Race {
		args = append(args, "-race")
	}
	build := exec.Command("go", append(args, "./cmd/sluice")...)
	build.Dir = root
	if b.Race {
		build.Env = append(os.Environ(), "CGO_ENABLED=1")
	}
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build sluice: %v\n%s", err, output)
	}
	return path
}

// touchSources looks at every source file. go test reuses a result until a file that the test itself
// looked at changes, and does not see what the compiler reads.
func touchSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return filepath.SkipDir
		default:
			_, err = os.Lstat(path)
			return err
		}
	})
}
