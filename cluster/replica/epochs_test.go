package replica

import (
	"bytes"
	"strings"
	"testing"
)

func TestNodeServesOnlyInItsOwnOpenEpoch(t *testing.T) {
	n := newNode(t)
	n.send("GET k").is(NotRun)
	first := apply(logEntry{1, OpeningEntry()}, n).Opened
	n.send("GET k").is(NotRun)
	apply(logEntry{2, OpeningEntry()}, n)
	if _, ok := n.Lead(first, Walls{}); ok {
		t.Fatal("it leads an epoch that another has followed")
	}
}

func TestRepliesWaitForTheirOwnBatch(t *testing.T) {
	a, _ := pair(t)
	first := a.send("INCR k").is(Waiting)
	sealed := a.seal()
	second := a.send("INCR k").is(Waiting)
	if a.Seal(a.epoch) != nil {
		t.Fatal("a batch was sealed before the last one committed")
	}
	apply(sealed, a)
	first.answered(":1")
	second.is(Waiting)
	a.commit()
	second.answered(":2")
}

func TestEveryLookAtStateWaitsForALaterBatch(t *testing.T) {
	a, _ := pair(t)
	a.do("SET k v", "+OK")
	for _, line := range []string{"GET k", "SETNX k w", "LLEN k", "EVALSHA " + strings.Repeat("0", 40) + " 0", "CL.THROTTLE t 1 1 1 0", "TIME"} {
		a.send("INCR other")
		earlier := a.seal()
		r := a.send(line).is(Waiting)
		apply(earlier, a)
		r.is(Waiting)
		a.commit()
		r.is(Answered)
	}
	a.send("CL.SAMPLE k 100").is(Answered)
}

func TestBatchOutsideItsEpochOrTermIsSkipped(t *testing.T) {
	t.Run("epoch", func(t *testing.T) {
		a, b := pair(t)
		r := a.send("INCR k")
		late := a.seal()
		b.elect(1, a) // in the same term, as after a deadline
		r.is(NotRun)
		if !apply(late, a, b).Skipped {
			t.Fatal("the batch was applied")
		}
		b.elect(1, a)
		b.do("EXISTS k", ":0")
	})
	t.Run("term", func(t *testing.T) {
		a, b := pair(t)
		r := a.send("INCR k")
		if !apply(logEntry{3, a.seal().data}, b, a).Skipped { // the lead was lost and regained unnoticed
			t.Fatal("the batch was applied")
		}
		r.is(Waiting)
		a.send("GET k").is(NotRun)
		a.elect(3, b)
		r.is(NotRun)
		a.do("EXISTS k", ":0")
	})
}

func TestBadEntryStopsTheNode(t *testing.T) {
	for cause, spoil := range map[string]func(leader *testNode, data []byte) []byte{
		"follows batch": func(leader *testNode, data []byte) []byte {
			apply(logEntry{1, data}, leader)
			leader.send("INCR k")
			return leader.seal().data
		},
		"checksum": func(_ *testNode, data []byte) []byte {
			return bytes.Replace(data, []byte("k"), []byte("j"), 1)
		},
		"format 2": func(_ *testNode, data []byte) []byte {
			return appendChecksum(append([]byte{2}, data[1:len(data)-checksumBytes]...))
		},
	} {
		a, b := pair(t)
		a.send("INCR k")
		if _, err := b.Apply(9, 1, spoil(a, a.seal().data)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want an error about %q, got %v", cause, err)
		}
		if _, err := b.Apply(10, 2, OpeningEntry()); err == nil {
			t.Errorf("%s: the node went on", cause)
		}
	}
}

func TestSpeculationIsUndoneBeforeAnotherEntry(t *testing.T) {
	a, b := pair(t)
	a.do("SET k 1", "+OK", b)
	pending := a.send("INCR k", "RPUSH list x")
	a.seal()
	open := a.send("FLUSHALL", "SET other 1")
	b.elect(2, a)
	pending.is(NotRun)
	open.is(NotRun)
	a.elect(3, b)
	a.do("KEYS *", "*1 $1 k")
	a.do("GET k", "$1 1")
}

func TestDeposedLeaderSettlesItsUnitsFromTheLog(t *testing.T) {
	a, b := pair(t)
	write, read := a.send("INCR k"), a.send("GET k")
	sealed := a.seal()
	open := a.send("INCR k")
	a.Resign(a.epoch)
	write.is(Waiting)
	read.is(NotRun)
	open.is(NotRun)
	apply(sealed, a, b) // the next leader commits it
	write.answered(":1")
	a.elect(2, b)
	a.do("GET k", "$1 1")
}

func TestDeposedLeaderSettlesItsUnitsFromASnapshot(t *testing.T) {
	for _, test := range []struct {
		committed bool
		epochs    uint64
		want      Verdict
	}{{true, 1, Answered}, {false, 1, NotRun}, {true, rememberedEpochs, Answered}, {true, rememberedEpochs + 1, Unknown}} {
		a, b := pair(t)
		r := a.send("INCR k")
		if sealed := a.seal(); test.committed {
			apply(sealed, b)
		}
		for term := range test.epochs {
			b.elect(term + 2)
		}
		a.load(b.save())
		r.is(test.want)
	}
}

func TestDeadlineEndsTheEpochAndThenTheWait(t *testing.T) {
	a, _ := pair(t)
	r := a.send("INCR k")
	r.Deadline += second
	a.seal()
	a.uptime += 2 * second
	a.Tick()
	a.send("GET k").is(NotRun)
	r.is(Waiting)
	a.uptime += second
	a.Tick()
	r.is(Unknown)
}

func TestQuickRefusal(t *testing.T) {
	const call, refusal = "CL.THROTTLE k 0 1 60", "*5 :1 :1 :0 :60 :60"
	a, _ := pair(t)
	a.send(call)
	early := a.send(call).is(Waiting) // it rests on a charge that may yet be undone
	sealed := a.seal()
	a.send(call).is(Waiting)
	apply(sealed, a)
	early.answered(refusal)
	a.commit()

	a.send(call, call).answered(refusal + " " + refusal)
	if a.Seal(a.epoch) != nil {
		t.Fatal("a quick refusal asked for a batch")
	}
	a.uptime += testLease - 1
	a.send(call).answered(refusal)
	renewal := a.seal()
	a.uptime += testLease
	apply(renewal, a) // the lease runs from the seal, not from the commit
	a.send(call).is(Waiting)
	a.commit()

	a.send(call, "GET other").is(Waiting)
	a.send("EVAL redis.call('cl.throttle','k',0,1,60) 0").is(Waiting)
	a.send(call).is(Answered)
}

func TestFullBatchStopsIntakeAndSplitsNoUnit(t *testing.T) {
	a, b := pair(t)
	large := "SET k " + strings.Repeat("x", maxBatchBytes)
	r := a.send("INCR n", large, "INCR n")
	if r.Ran != 2 {
		t.Fatalf("%d calls ran; the third should be left for another unit", r.Ran)
	}
	waiting := a.prepare("INCR n")
	verdict, changed := a.Submit(&waiting.Ticket)
	if verdict != NotRun {
		t.Fatal("a full batch took a unit")
	}
	a.commit(b)
	<-changed
	r.answered(":1 +OK")
	a.do("INCR n", ":2")
}
