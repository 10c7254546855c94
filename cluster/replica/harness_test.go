package replica

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"sluice/resp"
	"sluice/resp/command"
)

const (
	second    = 1_000_000
	testLease = 50_000
	testStart = 1_800_000_000 * second
)

// testNode is a machine with a clock that moves only when told.
type testNode struct {
	*Machine
	t         *testing.T
	uptime    int64
	epoch     uint64
	term      uint64
	delivered []string
}

func (n *testNode) Uptime() int64      { return n.uptime }
func (n *testNode) At(int64) time.Time { return time.Now() }

func newNode(t *testing.T) *testNode {
	n := &testNode{t: t}
	n.Machine = New(Config{
		Uptime: n, Lease: testLease * time.Microsecond, CommitTimeout: 2 * time.Second, Observer: command.Unobserved{},
		Receivers: func([]byte) int { return 0 },
		Deliver:   func(_ uint64, _, message []byte) { n.delivered = append(n.delivered, string(message)) },
	})
	return n
}

// logEntry is what Raft would hand every node.
type logEntry struct {
	term uint64
	data []byte
}

func apply(e logEntry, nodes ...*testNode) (applied Applied) {
	for _, n := range nodes {
		var err error
		if applied, err = n.Apply(1, e.term, e.data); err != nil {
			n.t.Helper()
			n.t.Fatal(err)
		}
	}
	return applied
}

// elect makes n the leader in a term, with the others following.
func (n *testNode) elect(term uint64, others ...*testNode) {
	n.t.Helper()
	n.term, n.epoch = term, apply(logEntry{term, OpeningEntry()}, append(others, n)...).Opened
	if _, ok := n.Lead(n.epoch, Walls{Times: []int64{testStart}, Voters: 1, Uptime: n.uptime}); !ok {
		n.t.Fatal("cannot lead")
	}
	n.commit(others...)
}

func (n *testNode) seal() logEntry {
	n.t.Helper()
	data := n.Seal(n.epoch)
	if data == nil {
		n.t.Fatal("there is no batch to seal")
	}
	return logEntry{n.term, data}
}

func (n *testNode) commit(others ...*testNode) {
	n.t.Helper()
	apply(n.seal(), append(others, n)...)
}

// request is a unit on its way.
type request struct {
	Ticket
	t       *testing.T
	verdict Verdict
}

// prepare makes a unit of commands, each of words split on spaces.
func (n *testNode) prepare(lines ...string) *request {
	r := &request{t: n.t}
	r.Ticket = Ticket{Unit: &command.Unit{Out: &resp.Writer{}}, Deadline: n.uptime + 2*second, Done: func(v Verdict) { r.verdict = v }}
	for _, line := range lines {
		args := bytes.Fields([]byte(line))
		spec, problem := command.Resolve(args)
		if spec == nil {
			n.t.Fatal(problem)
		}
		r.Unit.Calls = append(r.Unit.Calls, command.Call{Spec: spec, Args: args})
	}
	return r
}

func (n *testNode) submit(r *request) *request {
	r.verdict, _ = n.Submit(&r.Ticket)
	return r
}

func (n *testNode) send(lines ...string) *request { return n.submit(n.prepare(lines...)) }

// forward sends a unit as a follower would, for the first time or again.
func (n *testNode) forward(number uint64, resent bool, lines ...string) *request {
	r := n.prepare(lines...)
	r.ID, r.Resent, r.FirstSent = UnitID{Boot: 7, Number: number}, resent, testStart
	return n.submit(r)
}

// do runs a command to its commit, and checks the reply.
func (n *testNode) do(line, want string, others ...*testNode) {
	n.t.Helper()
	r := n.send(line)
	n.commit(others...)
	r.answered(want)
}

func (r *request) is(want Verdict) *request {
	r.t.Helper()
	names := []string{"Answered", "Waiting", "NotRun", "Unknown"}
	if r.verdict != want {
		r.t.Fatalf("the verdict is %s, want %s", names[r.verdict], names[want])
	}
	if (want == NotRun || want == Unknown) && len(r.Unit.Out.Buf) > 0 {
		r.t.Fatalf("a reply was left behind: %q", r.Unit.Out.Buf)
	}
	return r
}

// answered compares the replies, with spaces for their line ends.
func (r *request) answered(want string) {
	r.t.Helper()
	if got := strings.Join(strings.Fields(string(r.is(Answered).Unit.Out.Buf)), " "); got != want {
		r.t.Fatalf("the reply is %q, want %q", got, want)
	}
}

func (n *testNode) save() []byte {
	n.t.Helper()
	snapshot, err := n.Snapshot()
	if err != nil {
		n.t.Fatal(err)
	}
	defer snapshot.Release()
	var saved bytes.Buffer
	if err := snapshot.Save(&saved); err != nil {
		n.t.Fatal(err)
	}
	return saved.Bytes()
}

func (n *testNode) load(saved []byte) {
	n.t.Helper()
	if err := n.Restore(bytes.NewReader(saved)); err != nil {
		n.t.Fatal(err)
	}
}

// pair returns a leader in term 1 and its follower.
func pair(t *testing.T) (leader, follower *testNode) {
	leader, follower = newNode(t), newNode(t)
	leader.elect(1, follower)
	return leader, follower
}
