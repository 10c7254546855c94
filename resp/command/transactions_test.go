package command_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"sluice/internal/inprocess"
	"sluice/internal/testbed"
)

func TestWatchedCounterLosesNoUpdate(t *testing.T) {
	const clients, each = 6, 100
	addr := inprocess.Start(t, inprocess.Options{})
	var racers sync.WaitGroup
	for range clients {
		conn := testbed.Dial(t, addr).Conn
		racers.Go(func() {
			for done := 0; done < each; {
				read, err := conn.Exchange([]string{"WATCH", "n"}, []string{"GET", "n"})
				if err != nil {
					t.Error(err)
					return
				}
				n, _ := strconv.Atoi(read[1].Text)
				written, err := conn.Exchange([]string{"MULTI"}, []string{"SET", "n", strconv.Itoa(n + 1)}, []string{"EXEC"})
				if err != nil {
					t.Error(err)
					return
				}
				done += len(written[2].Items)
			}
		})
	}
	racers.Wait()
	testbed.Dial(t, addr).Expect("GET n", strconv.Itoa(clients*each))
}

func TestWatchSeesExpiryAndLimiters(t *testing.T) {
	addr := inprocess.Start(t, inprocess.Options{})
	watcher, other := testbed.Dial(t, addr), testbed.Dial(t, addr)
	exec := func(want string) {
		t.Helper()
		watcher.Expect("MULTI", "OK")
		watcher.Expect("EXEC", want)
	}
	for watched := false; !watched; {
		watched = watcher.Pipeline([]string{"UNWATCH"}, []string{"SET", "k", "v", "PX", "20"}, []string{"WATCH", "k"}, []string{"EXISTS", "k"})[3].Int == 1
	}
	testbed.Eventually(t, func() error {
		if other.Must("EXISTS", "k").Int == 1 {
			return errors.New("the key is still there")
		}
		return nil
	})
	exec("nil")
	for _, want := range []string{"nil", "[]"} { // a charge is a change, and a refusal is not
		watcher.Expect("WATCH k", "OK")
		other.Must("CL.THROTTLE", "k", "0", "1", "3600")
		exec(want)
	}
}

func TestOversizedTransactionRunsNothing(t *testing.T) {
	client := testbed.Dial(t, inprocess.Start(t, inprocess.Options{}))
	for _, batch := range [][][]string{
		slices.Repeat([][]string{{"INCR", "n"}}, 10_001),
		{{"SET", "n", strings.Repeat("x", 7<<20)}},
	} {
		client.Expect("MULTI", "OK")
		refusals := ""
		for range 10 {
			for _, reply := range client.Pipeline(batch...) {
				if reply.Err() != nil {
					refusals += reply.Text
				}
			}
		}
		if strings.Count(refusals, "the transaction is too large") != 1 {
			t.Errorf("refusals: %.200q", refusals)
		}
		client.Expect("EXEC", "-EXECABORT...")
		client.Expect("EXISTS n", "0")
	}
}
