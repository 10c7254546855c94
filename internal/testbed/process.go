package testbed

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

const shownLogBytes = 3 << 10

var forking sync.Mutex

// Process is a child that can be stopped and started again. It is killed when the test ends, and the
// end of its output is shown if the test failed. Use one from one goroutine at a time.
type Process struct {
	// Args and Env are read at each start. Env adds to the test's own, less its SLUICE_ variables.
	Args, Env []string

	t          T
	name, path string
	logPath    string
	cmd        *exec.Cmd
	exited     chan struct{}
	quiet      bool // its caller shows its output
}

// NewProcess prepares a process, which logs call name, without starting it.
func NewProcess(t T, name, path string, args ...string) *Process {
	p := &Process{Args: args, t: t, name: name, path: path, logPath: filepath.Join(t.TempDir(), "output")}
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		for _, crash := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
			if at := strings.Index(log, crash); at >= 0 {
				t.Errorf("%s crashed:\n%.*s", name, shownLogBytes, log[at:])
			}
		}
		if t.Failed() && log != "" && !p.quiet {
			t.Logf("the output of %s ends:\n%s", name, log[max(0, len(log)-shownLogBytes):])
		}
	})
	return p
}

// Launch starts the process and does not wait for it.
func (p *Process) Launch() {
	p.t.Helper()
	if p.Running() {
		p.t.Fatalf("%s is already running", p.name)
	}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	Check(p.t, err)
	defer func() { _ = log.Close() }()
	cmd, exited := exec.Command(p.path, p.Args...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = filepath.Dir(p.logPath), log, log, childAttributes()
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLUICE_") }), p.Env...)
	forking.Lock()
	err = cmd.Start()
	forking.Unlock()
	Check(p.t, err)
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Wait below reports the exit code
		close(exited)
	}()
}

// AwaitListening waits until the process accepts connections at addr.
func (p *Process) AwaitListening(addr string) {
	p.t.Helper()
	p.Await(func() error {
		conn, err := net.DialTimeout("tcp", addr, time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Await is Eventually, but fails at once if the process ends.
func (p *Process) Await(check func() error) {
	p.t.Helper()
	Eventually(p.t, func() error {
		p.t.Helper()
		if !p.Running() {
			p.t.Fatalf("%s has ended", p.name)
		}
		if err := check(); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		return nil
	})
}

// Running reports whether the process has started and not ended. A paused one is running.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// PID is the id of the latest start.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Usage reads the processor time and resident bytes of a running process, on Linux.
func (p *Process) Usage() (cpu time.Duration, resident int) {
	p.t.Helper()
	process, err := procfs.NewProc(p.PID())
	if err != nil {
		Missing(p.t, "a process's usage is read from /proc: %v", err)
	}
	stat, err := process.Stat()
	Check(p.t, err)
	return time.Duration(stat.CPUTime() * float64(time.Second)), stat.ResidentMemory()
}

// Resident is the memory of Usage.
func (p *Process) Resident() int {
	p.t.Helper()
	_, resident := p.Usage()
	return resident
}

// Log is everything that the process has printed, over all its starts.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logPath) // absent before the first start
	return string(text)
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	if p.cmd == nil {
		return
	}
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("cannot signal %s: %v", p.name, err)
	}
}

// Wait waits for the process to end, and returns its exit code: -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s did not end within %v", p.name, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9. It returns once the process has ended.
func (p *Process) Kill() {
	if p.Running() {
		p.Signal(syscall.SIGKILL)
		<-p.exited
	}
}

// Term sends SIGTERM and expects a clean exit.
func (p *Process) Term() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.t.Errorf("%s ended with code %d after SIGTERM", p.name, code)
	}
}

// Pause freezes the process.
func (p *Process) Pause() { p.Signal(syscall.SIGSTOP) }

// Resume thaws it.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// Exec runs a program to its end, and returns what it printed and its exit code.
func Exec(t T, path string, args ...string) (output string, code int) {
	t.Helper()
	p := NewProcess(t, filepath.Base(path), path, args...)
	p.quiet = true
	p.Launch()
	code = p.Wait()
	return p.Log(), code
}
