package replica

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/resp/command"
	"sluice/store"
)

func TestResentUnitGetsItsStoredReplies(t *testing.T) {
	for _, through := range []string{"the log", "a snapshot"} {
		a, b := pair(t)
		first := a.forward(1, false, "INCR k", "CL.LEAKY l 5 1 1 BLOCK", "CL.LEAKY l 5 1 1 BLOCK")
		a.commit(b)
		if through == "a snapshot" {
			b = newNode(t)
			b.load(a.save())
		}
		b.elect(2)
		again := b.forward(1, true, "INCR k", "CL.LEAKY l 5 1 1 BLOCK", "CL.LEAKY l 5 1 1 BLOCK").is(Waiting)
		b.commit()
		if got, want := again.is(Answered).Unit.Out, first.Unit.Out; !bytes.Equal(got.Buf, want.Buf) || len(got.Holds) != 1 || got.Holds[0] != want.Holds[0] {
			t.Errorf("through %s the answer is %q %v, and was %q %v", through, got.Buf, got.Holds, want.Buf, want.Holds)
		}
		b.do("GET k", "$1 1")
	}
}

func TestResentUnitRunsIfItsBatchWasLost(t *testing.T) {
	a, b := pair(t)
	a.forward(1, false, "INCR k")
	a.seal()
	b.elect(2, a)
	again := b.forward(1, true, "INCR k")
	b.commit(a)
	again.answered(":1")
}

func TestUnitFromAnOldLinkDoesNotRun(t *testing.T) {
	a, _ := pair(t)
	r := a.prepare("INCR k")
	r.Epoch = a.epoch
	a.elect(1)
	a.submit(r).is(NotRun)
}

func TestStoredRepliesGoWhenAcknowledgedOrOld(t *testing.T) {
	a, b := pair(t)
	expect := func(want int) {
		t.Helper()
		b.Reclaim()
		if stored, _ := b.store.Stored(store.Replies); stored != want {
			t.Fatalf("%d replies are stored, want %d", stored, want)
		}
	}
	a.forward(1, false, "INCR k")
	a.forward(2, false, "INCR k")
	a.forward(3, false, "GET k")
	a.commit(b)
	expect(2)
	a.Acknowledge(a.epoch, 7, []uint64{1})
	a.do("GET k", "$1 2", b)
	expect(1)
	a.uptime += storedReplyMicros
	a.forward(2, true, "INCR k").is(Unknown)
	a.do("GET k", "$1 2", b)
	expect(0)
}

func TestWatchFromAnotherEpochAborts(t *testing.T) {
	a, _ := pair(t)
	watch := a.send("WATCH k")
	a.commit()
	_, mark, _ := bytes.Cut(bytes.TrimSuffix(watch.Unit.Out.Buf, []byte("\r\n")), []byte("\r\n"))
	exec := func(want string) {
		t.Helper()
		r := a.prepare("EXEC")
		r.Unit.Calls[0].Transaction = &command.Transaction{Watches: []command.Watch{{Keys: [][]byte{[]byte("k")}, Mark: mark}}}
		a.submit(r)
		a.commit()
		r.answered(want)
	}
	exec("*0")
	a.elect(1)
	a.do("GET other", "$-1")
	a.send("WATCH k") // another client's watch must not vouch for the old one
	exec("*-1")
}

func TestMessagesAreDeliveredOnApply(t *testing.T) {
	a, b := pair(t)
	a.send("PUBLISH c kept")
	sealed := a.seal()
	a.send("PUBLISH c undone")
	if len(a.delivered) > 0 {
		t.Fatal("a message was delivered before its commit")
	}
	apply(sealed, a, b)
	late := a.seal()
	b.elect(2, a)
	apply(late, a, b)
	if want := []string{"kept"}; !slices.Equal(a.delivered, want) || !slices.Equal(b.delivered, want) {
		t.Errorf("delivered %q and %q", a.delivered, b.delivered)
	}
}

func TestTimeResumesFromTheLastBatch(t *testing.T) {
	a, b := pair(t)
	a.uptime += 100 * second
	a.do("SET k v EX 60", "+OK", b)
	b.uptime += second
	b.elect(2) // its wall clock is 100 s behind
	b.do("TTL k", ":59")
	b.uptime += 9 * second
	b.Steer(Walls{Times: []int64{testStart + 110*second, testStart + 3600*second}, Voters: 3, Uptime: b.uptime})
	b.do("TTL k", ":50")
}

func TestOnlyKeysExpiredAtTheAppliedTimeAreReclaimed(t *testing.T) {
	a, b := pair(t)
	a.do("SET k v EX 5", "+OK", b)
	a.uptime += 6 * second
	a.send("GET k")
	a.Reclaim()
	b.elect(2, a) // time resumes from before the expiry
	a.elect(3, b)
	a.do("GET k", "$1 v")
}

func TestIdleLeaderMovesTimeOnWhileKeysAreToExpire(t *testing.T) {
	a, b := pair(t)
	a.uptime += second
	if a.Tick(); a.Seal(a.epoch) != nil {
		t.Fatal("a batch was sealed with nothing to expire")
	}
	a.do("SET k v PX 10", "+OK", b)
	a.uptime += second
	a.Tick()
	a.commit(b)
	if b.Reclaim(); b.store.HasExpiring() {
		t.Fatal("the follower still has the key")
	}
}

func TestSnapshotHoldsExactlyWhatWasApplied(t *testing.T) {
	a, _ := pair(t)
	a.do("CL.POLICY SET p WINDOW 5 1m", "+OK")
	a.do("EVAL return(1) 0", ":1")
	a.send("INCR k")
	if _, err := a.Snapshot(); err == nil {
		t.Fatal("a snapshot was taken of speculation")
	}
	drained := make(chan func())
	go func() {
		resume, _ := a.Drain(nil)
		drained <- resume
	}()
	a.commit()
	resume := <-drained
	a.send("INCR k").is(NotRun)
	snapshot, err := a.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	resume()
	a.send("INCR k")
	next := a.seal()
	apply(next, a)
	var saved bytes.Buffer
	if err := snapshot.Save(&saved); err != nil {
		t.Fatal(err)
	}

	b, c := newNode(t), newNode(t)
	b.load(saved.Bytes())
	b.elect(2)
	b.do("GET k", "$1 1")
	b.do("CL.POLICY LIST", "*1 $1 p")
	b.do("SCRIPT EXISTS 930269f31393d0be681588b6ab08dccee7d6bb67", "*1 :1")
	c.load(saved.Bytes())
	if apply(next, c).Skipped {
		t.Fatal("the snapshot lost its place in the epoch")
	}
}

func TestDamagedSnapshotChangesNothing(t *testing.T) {
	a, _ := pair(t)
	a.do("SET k v", "+OK")
	saved := a.save()
	a.do("SET k w", "+OK")
	for at := range saved {
		flipped := bytes.Clone(saved)
		flipped[at] ^= 2
		for _, damaged := range [][]byte{flipped, saved[:at]} {
			if a.Restore(bytes.NewReader(damaged)) == nil {
				t.Fatalf("damage at byte %d went unseen", at)
			}
		}
	}
	a.do("GET k", "$1 w")
	saved[len(snapshotMagic)]++
	if err := CheckSnapshot(bytes.NewReader(saved)); err == nil || !strings.Contains(err.Error(), "newer sluice") {
		t.Errorf("a newer format gives %v", err)
	}
}

func FuzzEntry(f *testing.F) {
	f.Add(appendBatchHeader(nil, batchName{1, 1}, 5, []byte("\x01c\x01m")))
	f.Fuzz(func(t *testing.T, body []byte) {
		n := newNode(t)
		apply(logEntry{1, OpeningEntry()}, n)
		data := appendChecksum(body)
		if _, err := n.Apply(2, 1, data); err == nil && CheckEntry(data) != nil {
			t.Error("an entry that cannot be read was applied")
		}
	})
}

// Each RENAME is a few bytes to send, and a copy of the value to keep until the commit.
func TestATransactionsChangesAreBounded(t *testing.T) {
	a, _ := pair(t)
	a.executor.ScriptTimeout = time.Minute
	a.do("SET a "+strings.Repeat("x", 4<<20), "+OK")
	renames := a.prepare(slices.Repeat([]string{"RENAME a b", "RENAME b a"}, 40)...)
	r := a.prepare("EXEC")
	r.Unit.Calls[0].Transaction = &command.Transaction{Calls: renames.Unit.Calls}
	a.submit(r)
	if held := a.store.OpenBytes(); held > 270<<20 {
		t.Errorf("the batch holds %d MB", held>>20)
	}
	a.commit()
	if reply := string(r.is(Answered).Unit.Out.Buf); !strings.HasPrefix(reply, "*80\r\n+OK") || !strings.Contains(reply, "changed more than 256 MB") {
		t.Errorf("the reply is %.60q", reply)
	}
}
