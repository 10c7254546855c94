package testbed

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

// Run gives a program that is not a test a T, and cleans up after body. Messages go to standard
// error. It reports whether body passed; a skip counts as a failure.
func Run(body func(T)) bool {
	t := &standalone{}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer t.cleanUp()
		body(t)
	}()
	<-done
	return !t.Failed()
}

type standalone struct {
	failed   atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

func (*standalone) Helper() {}

func (*standalone) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (t *standalone) Errorf(format string, args ...any) {
	t.Logf(format, args...)
	t.failed.Store(true)
}

func (t *standalone) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func (t *standalone) Skipf(format string, args ...any) { t.Fatalf(format, args...) }

func (t *standalone) Failed() bool { return t.failed.Load() }

func (t *standalone) Cleanup(cleanup func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, cleanup)
}

func (t *standalone) TempDir() string {
	dir, err := os.MkdirTemp("", "sluice-")
	Check(t, err)
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	return dir
}

// cleanUp defers the cleanups, so that the last runs first and one that fails stops no other.
func (t *standalone) cleanUp() {
	t.mu.Lock()
	cleanups := t.cleanups
	t.mu.Unlock()
	for _, cleanup := range cleanups {
		defer cleanup()
	}
}
