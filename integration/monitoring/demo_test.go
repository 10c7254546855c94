package monitoring

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/testbed"
)

type demo struct {
	*testbed.Process
	t       *testing.T
	port    int
	tempDir string
}

func newDemo(t *testing.T, program string, flags ...string) *demo {
	d := &demo{t: t, port: portOf(t, testbed.FreeRun(t, 3)), tempDir: t.TempDir()}
	d.Process = testbed.NewProcess(t, "demo", program, append([]string{"demo", "--port", strconv.Itoa(d.port)}, flags...)...)
	d.Env = []string{"TMPDIR=" + d.tempDir, "SLUICE_PASSWORD=not for the demo's nodes"}
	return d
}

func (d *demo) addr(offset int) string { return "127.0.0.1:" + strconv.Itoa(d.port+offset) }

// start returns the leader's process and the page, as the demo prints them.
func (d *demo) start() (leader int, page string) {
	d.Launch()
	match := awaitLog(d.Process, `(?s)(http://\S+).*kill -9 (\d+).*Ctrl-C`)
	leader, err := strconv.Atoi(match[2])
	testbed.Check(d.t, err)
	return leader, match[1]
}

// expectEnd checks that the demo leaves neither files nor processes.
func (d *demo) expectEnd(code int, want string) {
	d.t.Helper()
	if got := d.Wait(); got != code || !strings.Contains(d.Log(), want) {
		d.t.Errorf("the demo ended with %d, want %d and %q", got, code, want)
	}
	if left, err := os.ReadDir(d.tempDir); err != nil || len(left) > 0 {
		d.t.Errorf("the demo left %v (%v)", left, err)
	}
	for _, match := range regexp.MustCompile(`process (\d+)`).FindAllStringSubmatch(d.Log(), -1) {
		if pid, _ := strconv.Atoi(match[1]); !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			d.t.Errorf("process %d is still there", pid)
		}
	}
}

func TestDemoSurvivesAKilledLeader(t *testing.T) {
	t.Parallel()
	d := newDemo(t, testbed.Binary(t), "--traffic", "--restart-after", "100ms")
	leader, page := d.start()
	awaitPage(t, page+"status.json", http.StatusOK, `"policy":"api"`)
	testbed.Check(t, syscall.Kill(leader, syscall.SIGKILL))
	awaitLog(d.Process, "is back")
	awaitExit(t, 0, "healthy", "status", "--addr", d.addr(0))
	d.Signal(syscall.SIGINT)
	d.expectEnd(0, "removed their data.")
}

func TestDemoEndsWhenANodeFails(t *testing.T) {
	t.Parallel()
	d := newDemo(t, testbed.Binary(t))
	d.start()
	mustRun(t, testbed.Binary(t), "transfer", d.addr(0), "--addr", d.addr(0))
	mustRun(t, testbed.Binary(t), "remove", d.addr(2), "--addr", d.addr(0))
	d.expectEnd(1, "the node at "+d.addr(2)+" failed")
}

func TestDemoNamesATakenPort(t *testing.T) {
	t.Parallel()
	d := newDemo(t, testbed.Binary(t))
	squatter, err := net.Listen("tcp", d.addr(2))
	testbed.Check(t, err)
	defer func() { _ = squatter.Close() }()
	d.Launch()
	d.expectEnd(1, fmt.Sprintf("needs port %d", d.port+2))
}

// expectCluster checks that an installed binary runs three nodes that share one limit.
func expectCluster(t *testing.T, program string) {
	d := newDemo(t, program)
	_, page := d.start()
	for node := range 3 {
		spend(testbed.Dial(t, d.addr(node)), "ann", 3)
	}
	awaitPage(t, page+"status.json", http.StatusOK, `{"key":"ann","limiter":"throttle","count":4}`)
	awaitPage(t, page, http.StatusOK, "Most refused")
	d.Signal(syscall.SIGHUP)
	d.expectEnd(0, "removed their data.")
}

func TestReleaseArchiveRunsACluster(t *testing.T) {
	out, name := t.TempDir(), fmt.Sprintf("sluice-v9.8.7-%s-%s", runtime.GOOS, runtime.GOARCH)
	mustBuild(t, testbed.Root(t), "go", "run", "./deploy/release", "--version", "v9.8.7", "--out", out, "--targets", runtime.GOOS+"/"+runtime.GOARCH)
	mustBuild(t, out, testbed.Program(t, "sha256sum", "install coreutils"), "--check", "SHA256SUMS")
	mustBuild(t, out, "tar", "xzf", name+".tar.gz")
	program := filepath.Join(out, name, "sluice")
	if version := mustRun(t, program, "version"); !strings.HasPrefix(version, "sluice v9.8.7 ") {
		t.Errorf("the version is %q", version)
	}
	if terms := readFile(t, filepath.Join(out, name, "THIRD_PARTY_LICENSES")); !strings.Contains(terms, "hashicorp/raft@") {
		t.Error("the archive lacks Raft's licence")
	}
	if settings := mustRun(t, "go", "version", "-m", program); !strings.Contains(settings, "CGO_ENABLED=0") {
		t.Errorf("the binary is not static:\n%s", settings)
	}
	expectCluster(t, program)
}

// freshTree is a clone, or a copy where git is absent or cannot read this tree.
func freshTree(t *testing.T) string {
	root, tree := testbed.Root(t), t.TempDir()
	if exec.CommandContext(t.Context(), "git", "ls-remote", root).Run() == nil {
		mustBuild(t, tree, "git", "clone", "--quiet", root, ".")
		return tree
	}
	mustBuild(t, tree, "cp", "-R", root+"/.", ".")
	mustBuild(t, tree, "chmod", "-R", "u+w", ".")
	testbed.Check(t, os.RemoveAll(filepath.Join(tree, ".git")))
	return tree
}

func TestInstallFromAFreshCloneRunsACluster(t *testing.T) {
	clone, bin := freshTree(t), t.TempDir()
	// With a release's settings, the two tests share one compilation.
	mustBuild(t, clone, "env", "GOBIN="+bin, "CGO_ENABLED=0", "go", "install", "-trimpath", "./cmd/sluice")
	testbed.Check(t, os.RemoveAll(clone))
	expectCluster(t, filepath.Join(bin, "sluice"))
}
