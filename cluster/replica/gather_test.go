package replica

import "testing"

// waits runs so many commits of 40 callers with 10 more waiting, and counts the batches that wait for them.
func (g *gathering) waits(commits int, comeBack bool) (count int) {
	for range commits {
		if g.expect(10, 40, 0, 1000); g.units > 0 {
			count++
			g.learn(comeBack)
		}
	}
	return count
}

func TestABatchWaitsForMostCallersAndNoLongerThanACommit(t *testing.T) {
	var g gathering
	if g.expect(10, 40, 7000, 1000); g.units != 45 || g.until != 8000 {
		t.Fatalf("it waits for %d units until %d, want 45 until 8000", g.units, g.until)
	}
	if g.expect(0, 1, 7000, 1_000_000); g.units != 1 || g.until != 7000+maxGatherMicros {
		t.Fatalf("after a slow commit of one caller it waits for %d units until %d", g.units, g.until)
	}
}

func TestWaitingStopsWhileCallersDoNotComeBack(t *testing.T) {
	var g gathering
	if waits := g.waits(10_000, false); waits > 50 {
		t.Fatalf("%d of 10000 batches waited in vain", waits)
	}
	if waits := g.waits(1000, true); waits < 1000-maxGatherBackoff {
		t.Fatalf("only %d of 1000 batches waited once callers came back", waits)
	}
}
