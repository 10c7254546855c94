package disk

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

// The size limit covers the whole process, so this runs first, before go test's own log is written.
func TestAFirstStartThatRunsOutOfRoomLeavesNoDamage(t *testing.T) {
	var unlimited syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	for _, pages := range []int{1, 4} { // within bbolt's headers, and before its first transaction
		directory, err := Lock(t.TempDir())
		must(t, err)
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(pages * os.Getpagesize()), Max: unlimited.Max}))
		_, err = directory.OpenLog(nil)
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited))
		if err == nil {
			t.Fatalf("a log was made in %d pages", pages)
		}
		_, err = directory.Inspect(nil, nil)
		must(t, err)
		log, err := directory.OpenLog(nil)
		must(t, err)
		must(t, errors.Join(log.Close(), directory.Unlock()))
	}
}
