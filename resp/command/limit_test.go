package command

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/algo"
	"sluice/resp"
	"sluice/store"
)

// limitRig runs commands through an Executor, on a clock that the test moves. It starts at noon.
type limitRig struct {
	testing.TB
	executor Executor
	store    *store.Store
	unit     Unit
	basis    Basis
}

func newLimitRig(t testing.TB) *limitRig {
	r := &limitRig{TB: t, store: store.New(), unit: Unit{Out: &resp.Writer{}}}
	r.pass(20_000*algo.Day + 12*algo.Hour)
	return r
}

func (r *limitRig) pass(micros int64) { r.store.SetTime(r.store.Now() + micros) }

func limitWords(line string) resp.Command { return policyWords([]byte(line)) }

func (r *limitRig) call(line string) Call {
	args := limitWords(line)
	spec, problem := Resolve(args)
	if spec == nil {
		return Call{Reply: encodeError(problem)}
	}
	return Call{Spec: spec, Args: args}
}

func (r *limitRig) run(call Call) {
	r.unit.Out.Reset()
	r.unit.Calls = append(r.unit.Calls[:0], call)
	_, r.basis = r.executor.Run(r.store, &r.unit, time.Time{})
}

// do returns a reply's values with spaces between them.
func (r *limitRig) do(line string) string {
	r.run(r.call(line))
	return r.reply()
}

func (r *limitRig) reply() string {
	var values []string
	for line := range strings.SplitSeq(strings.TrimSuffix(string(r.unit.Out.Buf), "\r\n"), "\r\n") {
		switch {
		case line == "$-1":
			values = append(values, "nil")
		case line[0] == ':' || line[0] == '+' || line[0] == '-':
			values = append(values, line[1:])
		case line[0] != '*' && line[0] != '$':
			values = append(values, line)
		}
	}
	return strings.Join(values, " ")
}

// script runs lines of "command => reply", where a reply that ends in "..." is a prefix, and lines such as "+1s" that move the clock.
func (r *limitRig) script(text string) {
	r.Helper()
	for line := range strings.Lines(strings.TrimSpace(text)) {
		line = strings.TrimSpace(line)
		if pause, err := time.ParseDuration(line); err == nil {
			r.pass(pause.Microseconds())
			continue
		}
		send, want, _ := strings.Cut(line, " => ")
		prefix, isPrefix := strings.CutSuffix(want, "...")
		if got := r.do(send); got != want && (!isPrefix || !strings.HasPrefix(got, prefix)) {
			r.Errorf("%s\n got %s\nwant %s", send, got, want)
		}
	}
}

func (r *limitRig) wantTTL(key string, want time.Duration) {
	r.Helper()
	var got time.Duration
	if item := r.store.Find(0, []byte(key)); item.Exists() {
		got = time.Duration(item.Expiry-r.store.Now()) * time.Microsecond
	}
	if got != want {
		r.Errorf("%s lives for %v, want %v", key, got, want)
	}
}

// Each example in the reference shows a command after "> ", and its reply on the next line.
func TestTheReferencesExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := 0
	for block := range strings.SplitSeq(string(page), "```") {
		r := newLimitRig(t)
		for _, example := range regexp.MustCompile(`(?m)^> (CL.*)\n(.*)`).FindAllStringSubmatch(block, -1) {
			r.script(example[1] + " => " + example[2])
			examples++
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}

func TestSlotsExpireAndTheKeyGoesWithTheLast(t *testing.T) {
	r := newLimitRig(t)
	r.script(`
		CL.ACQUIRE k 3 10s a => 0 3 2 -1 10000 0
		CL.ACQUIRE k 3 20s b => 0 3 1 -1 20000 0
		CL.ACQUIRE k 3 30s c => 0 3 0 -1 30000 0
		CL.ACQUIRE k 3 1m d COST 2 => 1 3 0 20000 30000 0
		CL.ACQUIRE k 3 1m a COST 2 => 1 3 0 20000 30000 0
		CL.ACQUIRE k 3 1m d COST 0 => 1 3 0 10000 30000 0
		CL.ACQUIRE k 0 5s c => 0 0 0 -1 20000 0
		+10s
		CL.RELEASE k a => 0
		CL.ACQUIRE k 3 1m d COST 2 => 0 3 0 -1 60000 0
		CL.RELEASE k d => 1`)
	r.wantTTL("k", 10*time.Second)
	r.script(`CL.RELEASE k b => 1`)
	r.wantTTL("k", 0)
}

func TestASlotsTTLStartsWhenTheWaitEnds(t *testing.T) {
	r := newLimitRig(t)
	r.script(`
		CL.LEAKY q 5 1 10s => 0 6 5 -1 10000 0
		CL.ALL ACQUIRE k 1 1m a AND LEAKY q 5 1 10s => 0 1 0 -1 70000 10000 1`)
	r.wantTTL("k", 70*time.Second)
}

func TestALargeValueReplicatesOnlyItsChange(t *testing.T) {
	r := newLimitRig(t)
	const window = "CL.WINDOW w 1000000 1m SLIDING"
	for i := range 2000 {
		r.do(fmt.Sprintf("CL.ACQUIRE k 5000 1h h%d", i))
		r.do(window)
		r.pass(algo.Second / 10)
	}
	r.script(`CL.ACQUIRE k 10 1h late => 1 10 0 3599900 3599900 0`)
	r.store.Speculate()
	for _, line := range []string{"CL.ACQUIRE k 5000 1h new", "CL.RELEASE k new", window} {
		r.do(line)
		if size := len(r.store.Seal(nil)); size == 0 || size > 128 {
			t.Errorf("%s makes a change of %d bytes", line, size)
		}
		r.store.Commit()
	}
}

func TestBlockHoldsTheReplyForItsWait(t *testing.T) {
	r := newLimitRig(t)
	for _, row := range []struct {
		script string
		held   time.Duration
	}{
		{"CL.LEAKY q 9 1 25s BLOCK => 0 10 9 -1 25000 0", 0},
		{"CL.LEAKY q 9 1 25s BLOCK COST 0 => 0 10 9 -1 25000 0", 0},
		{"CL.LEAKY q 9 1 25s BLOCK => 0 10 8 -1 50000 25000", 25 * time.Second},
		{"CL.ALL WINDOW w 99 1d AND LEAKY q 9 1 25s BLOCK => 0 10 7 -1 75000 50000 2", 50 * time.Second},
		{"CL.LEAKY q 9 1 25s BLOCK => 1 10 7 15000 75000 0", 0},
		{"CL.ALL BUCKET b 99 1 1s BLOCK AND LEAKY q 9 1 25s => 0 10 6 -1 100000 75000 2", 0},
		{"CL.POLICY SET p BUCKET 1 1 40s MAXWAIT 1h => OK\nCL.CHECK p u => 0 ...\nCL.CHECK p u BLOCK => 0 1 0 -1 80000 40000 1", 40 * time.Second},
		{"CL.CHECK p u BLOCK => 1 1 0 20000 80000 0 1", 0},
		{"CL.POLICY SET p SHADOW BUCKET 1 1 40s MAXWAIT 1h => OK\nCL.CHECK p v => 0 ...\nCL.CHECK p v BLOCK => 0 1 0 -1 80000 0 1", 0},
	} {
		r.script(row.script)
		var held time.Duration
		for _, hold := range r.unit.Out.Holds {
			held += hold.Wait
		}
		if held != row.held {
			t.Errorf("%s: held for %v, want %v", row.script, held, row.held)
		}
	}

	r.run(Call{Spec: execSpec, Transaction: &Transaction{Calls: []Call{r.call("CL.LEAKY q 9 1 25s BLOCK")}}})
	if got := r.reply(); got != "0 10 5 -1 125000 100000" || len(r.unit.Out.Holds) > 0 {
		t.Errorf("in a transaction: %s, held %v", got, r.unit.Out.Holds)
	}
}

func TestSampleDrawsEachCall(t *testing.T) {
	r, admitted := newLimitRig(t), 0
	for range 20_000 {
		if r.do("CL.SAMPLE k 12.5")[0] == '0' {
			admitted++
		}
	}
	if admitted < 2150 || admitted > 2850 { // over seven standard deviations
		t.Errorf("admitted %d of 20000 at 12.5%%", admitted)
	}
}

func TestAnErrorInOneLimitChargesNone(t *testing.T) {
	r := newLimitRig(t)
	r.script(`
		CL.THROTTLE t 1 1 60 => 0 ...
		CL.ALL WINDOW w 5 1d AND ACQUIRE a 1 1m h AND LEAKY t 1 1 60 => WRONGTYPE ...
		CL.ALL WINDOW w 5 1d AND BUCKET b 1 1 1d COST 9223372036854775807 FORCE => ERR COST ...
		CL.RELEASE t h => WRONGTYPE ...`)
	r.wantTTL("w", 0)
	r.wantTTL("a", 0)
}

func TestAtTheMemoryLimitOnlyNewKeysAreRefused(t *testing.T) {
	r := newLimitRig(t)
	r.script("CL.POLICY SET p WINDOW 5 1d => OK\nCL.WINDOW old 5 1d => 0 5 4 ...")
	r.executor.MaxMemory = 1
	r.script(`
		CL.WINDOW new 5 1d => OOM ...
		CL.WINDOW new 5 1d COST 0 => 0 5 5 ...
		CL.ALL WINDOW old 5 1d AND WINDOW new 5 1d => OOM ...
		CL.CHECK p u => OOM ...
		CL.POLICY SET q WINDOW 5 1d => OOM ...
		CL.POLICY SET p WINDOW 6 1d => OK
		CL.WINDOW old 5 1d => 0 5 3 ...`)
}

func TestDecisionsAreTallied(t *testing.T) {
	r := newLimitRig(t)
	r.do("CL.POLICY SET p SHADOW WINDOW 0 1d")
	for line, want := range map[string]string{
		"CL.THROTTLE k 1 1 1":                        "throttle   false false",
		"CL.THROTTLE k 1 1 1 0":                      "",
		"CL.BUCKET b 1 1 1 COST -1":                  "",
		"CL.ALL WINDOW w 1 1d AND BUCKET none 0 1 1": "all  none true false",
		"CL.CHECK p ann":                             "check p ann true true",
	} {
		r.do(line)
		got := ""
		for _, d := range r.unit.Tally.Decisions {
			got += fmt.Sprintf("%v %s %s %v %v", d.Limiter, d.Policy, d.Key, d.Refused, d.Shadow)
		}
		if got != want {
			t.Errorf("%s: tallied %q, want %q", line, got, want)
		}
	}
}

var limitHotPaths = []string{
	"CL.THROTTLE k 1000000000 1000 1",
	"CL.WINDOW k 1000000000 1m",
	"CL.WINDOW k 1000000000 1m SLIDING",
	"CL.BUCKET k 1000000000 1000 1s",
	"CL.LEAKY k 1000000000 1000 1s",
	"CL.ACQUIRE k 10 1m holder",
	"CL.SAMPLE k 12.5",
	"CL.ALL WINDOW a 1000000000 1d AND WINDOW b 1000000000 1m SLIDING AND BUCKET c 1000000000 1000 1s COST 2",
	"CL.CHECK three k",
}

func newWarmLimitRig(t testing.TB, line string) (*limitRig, Call) {
	r := newLimitRig(t)
	r.script("CL.POLICY SET three WINDOW 1000000000 1d AND WINDOW 1000000000 1m SLIDING AND BUCKET 1000000000 1000 1s => OK")
	call := r.call(line)
	for range 200 {
		r.pass(algo.Second / 2)
		r.run(call)
	}
	return r, call
}

func TestLimitersDoNotAllocate(t *testing.T) {
	for _, line := range limitHotPaths {
		r, call := newWarmLimitRig(t, line)
		if allocations := testing.AllocsPerRun(100, func() { r.run(call) }); allocations > 0 {
			t.Errorf("%s allocates %v times", line, allocations)
		}
	}
}

func BenchmarkLimiters(b *testing.B) {
	for _, line := range limitHotPaths {
		b.Run(line[:min(len(line), 33)], func(b *testing.B) {
			r, call := newWarmLimitRig(b, line)
			for b.Loop() {
				r.pass(1)
				r.run(call)
			}
		})
	}
}

func BenchmarkAcquireAndRelease(b *testing.B) {
	for _, holders := range []int{3, 100_000} {
		b.Run(strconv.Itoa(holders), func(b *testing.B) {
			r := newLimitRig(b)
			for i := range holders {
				r.pass(1)
				r.do(fmt.Sprintf("CL.ACQUIRE k 1000000 1h h%d", i))
			}
			acquire, release := r.call("CL.ACQUIRE k 1000000 1h new"), r.call("CL.RELEASE k new")
			for b.Loop() {
				r.pass(1)
				r.run(acquire)
				r.run(release)
			}
		})
	}
}
