package server

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestALongPipelineMayBeWrittenBeforeAnyReplyIsRead(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	checkLongPipeline(s.dial())
}

// checkLongPipeline sends more, and gets more back, than the kernel's buffers hold.
func checkLongPipeline(c *client) {
	var commands, replies strings.Builder
	for i := range 3000 {
		word := strconv.Itoa(i) + strings.Repeat("x", 8000)
		commands.WriteString(encode(word))
		replies.WriteString("+" + word + "\r\n")
	}
	c.send(commands.String() + "QUIT\r\n").expect(replies.String() + "+OK\r\n").expectEnd()
}

func TestAClientThatNeverReadsIsPausedThenDropped(t *testing.T) {
	limits := defaultLimits
	limits.unsent, limits.stall = 1<<20, 200*time.Millisecond
	s := start(t, Config{}, limits)
	s.dial().send(strings.Repeat("FILL 100000\r\n", 1000))
	s.dial().send("a\r\n").expect("+a\r\n")
	eventually(t, "it is evicted", func() bool { return s.Stats().Evicted == 1 })
	if served := s.served.Load(); served > 500 {
		t.Errorf("%d replies of 100 kB were made for a client that read none", served)
	}
}

func TestAClientThatReadsGetsMoreThanTheLimit(t *testing.T) {
	limits := defaultLimits
	limits.unsent = 1 << 20
	s := start(t, Config{}, limits)
	c := s.dial().send(strings.Repeat("FILL 100000\r\n", 300))
	for range 300 {
		c.expect(filled(100000))
	}
}

func TestTheLongestStalledClientIsEvictedFirst(t *testing.T) {
	limits := defaultLimits
	limits.allUnsent = 40 << 20
	s := start(t, Config{}, limits)
	s.dial().send("FILL 32000000\r\n")
	eventually(t, "its reply is kept", func() bool { return s.unsent.total() > 16<<20 })
	stalled := s.Conns()[0]
	eventually(t, "its socket is full", func() bool { return !stalled.outbox.await(0, 100*time.Millisecond) })
	s.dial().send("FILL 36000000\r\n").expect(filled(36000000))
	if !stalled.killed.Load() || s.Stats().Evicted != 1 {
		t.Errorf("want the stalled client alone evicted, got %+v", s.Stats())
	}
}

func TestTheOldestUnfinishedCommandIsEvictedFirst(t *testing.T) {
	limits := defaultLimits
	limits.allUnparsed = 3 << 20
	s := start(t, Config{}, limits)
	large := encode("LEN", strings.Repeat("x", 1500000))
	stalled := s.dial().send("AUTH\r\n" + large[:len(large)-1]).expect("+OK\r\n")
	eventually(t, "its command is kept", func() bool { return s.unparsed.total() > len(large) })
	prompt := s.dial().send("AUTH\r\n" + large[:len(large)-1])
	eventually(t, "one is evicted", func() bool { return s.Stats().Evicted == 1 })
	prompt.send("\n").expect("+OK\r\n:1500000\r\n")
	if _, err := stalled.reader.ReadByte(); err == nil || isTimeout(err) {
		t.Errorf("the stalled client read %v, want it disconnected", err)
	}
}

func TestASubscriberThatNeverReadsIsDropped(t *testing.T) {
	limits := defaultLimits
	limits.unsent = 1 << 20
	s := start(t, Config{}, limits)
	s.dial().send("a\r\n").expect("+a\r\n")
	conn, message := s.Conns()[0], []byte(filled(100000))
	eventually(t, "it is evicted", func() bool {
		conn.Push(message)
		return s.Stats().Evicted == 1
	})
}

func TestIdleConnectionsKeepNoBuffers(t *testing.T) {
	const clients = 400
	s := start(t, Config{}, defaultLimits)
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	for range clients {
		s.dial().send(encode("FILL", strings.Repeat("x", 10000), "50000")).expect(filled(50000))
	}
	if each := (heap() - before) / clients; each > 4096 {
		t.Errorf("an idle connection, with its client, keeps %d bytes", each)
	}
}

func TestAHoldDelaysOnlyItselfAndLaterReplies(t *testing.T) {
	s := start(t, Config{}, defaultLimits)
	began := time.Now()
	c := s.dial().send("a\r\nHOLD 100\r\nb\r\nHOLD 1\r\nQUIT\r\n").expect("+a\r\n:100\r\n")
	if waited := time.Since(began); waited < 100*time.Millisecond {
		t.Errorf("the reply came after %v", waited)
	}
	c.expect("+b\r\n:1\r\n+OK\r\n").expectEnd()
}

func TestAHeldClientIsServedAndFreedWhenItLeaves(t *testing.T) {
	limits := defaultLimits
	limits.holds = 10
	for _, behind := range []string{"b\r\n", "QUIT\r\n", strings.Repeat("HOLD 60000\r\n", 20000)} {
		s := start(t, Config{}, limits)
		c := s.dial().send("a\r\nHOLD 60000\r\n").expect("+a\r\n").send(behind)
		eventually(t, "commands run behind the hold", func() bool { return s.served.Load() >= 3 })
		must(t, c.Close())
		eventually(t, "all is freed", func() bool { return s.Stats().Clients == 0 && s.Stats().HeldReplies == 0 })
		if served := s.served.Load(); served > 11 {
			t.Errorf("%d commands ran, with room for 10 holds", served)
		}
	}
}

func TestABacklogBehindHoldsIsBounded(t *testing.T) {
	limits := defaultLimits
	limits.holds, limits.unparsed = 1, 1<<20
	s := start(t, Config{}, limits)
	c := s.dial().send("HOLD 60000\r\n" + strings.Repeat("a\r\n", 1<<20))
	eventually(t, "the session is closed", func() bool { return s.served.Load() == 1 && s.open.Load() == 0 })
	must(t, s.shutdown())
	c.expect(cutShort + "-" + errBacklog.Error() + "\r\n")
}

func TestTheClientWithMostHeldIsEvictedFirst(t *testing.T) {
	limits := defaultLimits
	limits.allHeld = 1 << 20
	s := start(t, Config{}, limits)
	modest := s.dial().send("a\r\nHOLD 60000\r\n").expect("+a\r\n")
	s.dial().send("HOLD 60000\r\nFILL 2000000\r\n").expectEnd()
	must(t, s.shutdown())
	modest.expect(cutShort)
}

func TestRepliesKeepTheirOrderThroughAnySplitsAndHolds(t *testing.T) {
	limits := defaultLimits
	limits.holds, limits.held = 3, 100000
	s := start(t, Config{}, limits)
	for seed := range uint64(8) {
		checkOrder(s.dial(), seed)
	}
}

func checkOrder(c *client, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	var commands, replies strings.Builder
	for i := range 300 {
		switch n := random.IntN(100000); random.IntN(8) {
		case 0:
			commands.WriteString(encode("HOLD", strconv.Itoa(n%3)))
			fmt.Fprintf(&replies, ":%d\r\n", n%3)
		case 1:
			commands.WriteString(encode("FILL", strconv.Itoa(n)))
			replies.WriteString(filled(n))
		case 2:
			commands.WriteString(encode("LEN", strings.Repeat("x", n)))
			fmt.Fprintf(&replies, ":%d\r\n", n)
		default:
			fmt.Fprintf(&commands, "%d\r\n", i)
			fmt.Fprintf(&replies, "+%d\r\n", i)
		}
	}
	c.send("AUTH\r\n").expect("+OK\r\n")
	for rest := commands.String(); len(rest) > 0; {
		n := min(len(rest), 1+random.IntN(1<<random.IntN(17)))
		c.send(rest[:n])
		rest = rest[n:]
	}
	c.expect(replies.String())
	must(c.t, c.CloseWrite())
	if _, err := c.reader.ReadByte(); err != io.EOF {
		c.t.Errorf("seed %d: got %v after the last reply", seed, err)
	}
}

func TestACrowdIsServedPastAClientThatWaits(t *testing.T) {
	s := start(t, Config{Peer: func(conn net.Conn) { _ = conn.Close() }}, defaultLimits)
	waiter := s.dial().send("HOLD 60000\r\n")
	var crowd []*client
	for range crowdClients {
		crowd = append(crowd, s.dial().send("a\r\n").expect("+a\r\n"))
	}
	eventually(t, "the clients are a crowd", s.turnstile.crowded.Load)
	for _, c := range crowd {
		c.send("b\r\nc\r\n")
	}
	for _, c := range crowd {
		c.expect("+b\r\n+c\r\n")
	}
	must(t, waiter.Close())
	eventually(t, "the crowd has thinned", func() bool { return !s.turnstile.crowded.Load() })
}
