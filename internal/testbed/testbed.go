// Package testbed runs real processes for tests and benchmarks: sluice nodes, Redis and Valkey.
// Each listens on loopback and ends with the test that started it.
package testbed

import (
	"fmt"
	"os"
	"time"
)

// T is the part of testing.TB that a testbed needs. Outside a test, Run provides one.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Patience bounds every wait. It is long because it only decides how soon a broken test fails.
const Patience = 30 * time.Second

// Eventually polls until check returns nil. After Patience it fails with the last error.
func Eventually(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Check fails on an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Missing skips a test for want of something that it needs. In CI, which installs everything, it fails.
func Missing(t T, format string, args ...any) {
	t.Helper()
	message := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s", message)
	}
	t.Skipf("%s", message)
}
