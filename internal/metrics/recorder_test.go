package metrics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"sluice/resp/command"
	"sluice/resp/server"
)

func testRecorder() *Recorder {
	r := NewRecorder()
	r.refusals.random = rand.New(rand.NewPCG(1, 2))
	return r
}

func (r *Recorder) decide(decisions ...command.Decision) {
	r.Decided(&command.Tally{Decisions: decisions})
}

func (r *Recorder) wait(seconds int) {
	for range seconds {
		r.tick()
	}
}

func refusalOf(key string) command.Decision { return command.Decision{Key: []byte(key), Refused: true} }

func scrapeOf(r *Recorder, status command.Status) string {
	node := Node{Status: func() command.Status { return status }, Clients: func() server.Stats { return server.Stats{} }}
	response := httptest.NewRecorder()
	r.Handler(node).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestLowRatesAreExactHoweverTheNodesShareThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := []*Recorder{testRecorder(), testRecorder()}
		want, wantHistory := map[Caller]uint64{}, []Counts{}
		for range rapid.IntRange(1, 49).Draw(t, "seconds") {
			var second Counts
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 127), 0, 20).Draw(t, "calls") {
				d := command.Decision{Key: []byte{'a' + byte(n>>4)}, Refused: n&1 != 0}
				if n&2 != 0 {
					d.Limiter, d.Policy, d.Shadow = command.Check, "api", n&4 != 0
				}
				nodes[n>>3&1].decide(d)
				if second.count(&d); d.Refused {
					want[Caller{string(d.Key), d.Limiter.String(), d.Policy, d.Shadow}]++
				}
			}
			nodes[0].tick()
			nodes[1].tick()
			wantHistory = append([]Counts{second}, wantHistory...)
		}
		report, got := Merge(nodes[0].Report(), nodes[1].Report()), map[Caller]uint64{}
		for i, key := range report.MostRefused {
			if got[key.Caller] = key.Count; i > 0 && key.Count > report.MostRefused[i-1].Count {
				t.Fatalf("out of order: %v", report.MostRefused)
			}
		}
		if report.Estimated || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(report.History, wantHistory) {
			t.Fatalf("got %+v, want %v and %v", report, want, wantHistory)
		}
	})
}

func TestHeavyKeysStandOutOfAFlood(t *testing.T) {
	const seconds, perSecond = 20, 200_000
	r, key := testRecorder(), []byte{}
	for second := range seconds {
		for i := range perSecond {
			switch { // a strict rhythm, which a fixed stride would miss or exaggerate
			case i%8 == 0:
				key = append(key[:0], "heavy"...)
			case i%32 == 1:
				key = append(key[:0], "lighter"...)
			default:
				key = strconv.AppendInt(key[:0], int64(second*perSecond+i), 10)
			}
			r.decide(command.Decision{Key: key, Refused: true})
		}
		r.tick()
	}
	report := r.Report()
	for i, want := range []RefusedKey{{Caller{Key: "heavy"}, seconds * perSecond / 8}, {Caller{Key: "lighter"}, seconds * perSecond / 32}} {
		if got := report.MostRefused[i]; got.Key != want.Key || math.Abs(float64(got.Count)/float64(want.Count)-1) > 0.1 {
			t.Errorf("place %d is %+v, want within 10%% of %+v", i+1, got, want)
		}
	}
	if refused := report.Limiters["throttle"].Refused; refused != seconds*perSecond || !report.Estimated || len(report.MostRefused) != MaxRefusedKeys {
		t.Errorf("%d refusals, %d keys, estimated %t", refused, len(report.MostRefused), report.Estimated)
	}
	for _, table := range r.refusals.periods {
		if len(table.entries) > keysPerPeriod || len(table.positions) != len(table.entries) {
			t.Errorf("a period has %d entries and %d positions", len(table.entries), len(table.positions))
		}
	}

	r.wait(periods * periodSeconds)
	r.decide(refusalOf("calm"))
	if report := r.Report(); report.Estimated || len(report.MostRefused) != 1 || report.MostRefused[0].Count != 1 {
		t.Errorf("after the flood: %+v", report.MostRefused)
	}
}

func TestCountsAgeOutButTotalsStay(t *testing.T) {
	r := testRecorder()
	r.decide(command.Decision{Limiter: command.Check, Policy: "api", Key: []byte("ann"), Refused: true})
	r.wait(59)
	if report := r.Report(); len(report.MostRefused) != 1 || report.Policies["api"].Refused != 1 || report.History[58].Refused != 1 {
		t.Errorf("after 59 s: %+v", report)
	}
	r.wait(1)
	if report := r.Report(); len(report.MostRefused)+len(report.Policies)+len(report.Limiters) > 0 {
		t.Errorf("after 60 s: %+v", report)
	}
	r.wait(HistorySeconds)
	if history := r.Report().History; !reflect.DeepEqual(history, make([]Counts, HistorySeconds)) {
		t.Errorf("the history is %v", history)
	}
	if text := scrapeOf(r, command.Status{}); !strings.Contains(text, `{policy="api",result="refused"} 1`) {
		t.Errorf("the total is gone:\n%s", text)
	}
}

func TestPolicySeriesAreBounded(t *testing.T) {
	r := testRecorder()
	check := func(policy string) { r.decide(command.Decision{Limiter: command.Check, Policy: policy}) }
	for i := range maxPolicies + 50 {
		check(fmt.Sprint("p", i))
	}
	if policies := r.Report().Policies; len(policies) != maxPolicies+1 || policies[otherPolicies].Admitted != 50 {
		t.Errorf("%d policies, and %v under the others", len(policies), policies[otherPolicies])
	}
	r.wait(policyIdlePeriods * periodSeconds)
	check("p0")
	r.wait(periodSeconds)
	check("p1049")
	text := scrapeOf(r, command.Status{})
	if strings.Count(text, "{policy=") != 6 || !strings.Contains(text, `"p0",result="admitted"} 2`) || !strings.Contains(text, `"p1049",result="admitted"} 1`) {
		t.Errorf("idle policies did not make room:\n%s", text)
	}
}

func TestAReplacedMemberIsOneSeries(t *testing.T) {
	text := scrapeOf(testRecorder(), command.Status{Mode: command.ModeRaft, Members: []command.Member{
		{ID: "1", Address: "a:1", Self: true, Leader: true, Reachable: true, Applied: 10},
		{ID: "2", Address: "b:1", Reachable: true, Applied: 3},
		{ID: "3", Address: "b:1"},
	}})
	if !strings.Contains(text, `sluice_member_up{member="b:1"} 1`) || !strings.Contains(text, `sluice_follower_lag_entries{member="b:1"} 7`) {
		t.Error(text)
	}
}

func TestKeysAreSpelledSafely(t *testing.T) {
	for key, want := range map[string]string{
		"user:1": "user:1", "<b>名前 x</b>": "<b>名前 x</b>", "": `""`, "a ": `"a "`,
		"\xff\x00": `"\xff\x00"`, "a\u202eb": `"a\u202eb"`, `"a"`: `"\"a\""`, `\xff`: `"\\xff"`,
	} {
		if got := legible([]byte(key)); got != want {
			t.Errorf("%q is spelled %s, want %s", key, got, want)
		}
	}
}

func TestCountingBesideReading(t *testing.T) {
	r := testRecorder()
	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() {
			for range 500 {
				r.decide(refusalOf("ann"))
			}
		})
	}
	for range 20 {
		r.tick()
		r.Report()
		scrapeOf(r, command.Status{})
	}
	writers.Wait()
	if got := r.Report().MostRefused[0].Count; got != 2000 {
		t.Errorf("counted %d of 2000", got)
	}
}

// traffic is units of decisions over 100,000 keys, and a function that feeds the next to a recorder
// whose seconds pass as they would at two million decisions each.
func traffic(depth int, like command.Decision, policies ...string) (next func()) {
	tallies := make([]command.Tally, 100_000/depth)
	for i := range len(tallies) * depth {
		if like.Key = fmt.Appendf(nil, "user:%09d", i); len(policies) > 0 {
			like.Policy = policies[i%len(policies)]
		}
		tallies[i/depth].Add(like)
	}
	r, at, untilTick := testRecorder(), 0, 0
	return func() {
		r.Decided(&tallies[at])
		if at++; at == len(tallies) {
			at = 0
		}
		if untilTick -= depth; untilTick < 0 {
			untilTick = 2_000_000
			r.tick()
		}
	}
}

func TestDecidedAllocatesNothing(t *testing.T) {
	next := traffic(1024, command.Decision{Limiter: command.Check, Refused: true}, "api", "login")
	for range 100 {
		next()
	}
	if allocations := testing.AllocsPerRun(500, next); allocations > 0 {
		t.Errorf("%v allocations a unit", allocations)
	}
}

func BenchmarkDecided(b *testing.B) {
	for _, c := range []struct {
		name     string
		like     command.Decision
		policies []string
	}{
		{"admitted", command.Decision{}, nil},
		{"refused", command.Decision{Refused: true}, nil},
		{"refused-by-policies", command.Decision{Limiter: command.Check, Refused: true}, []string{"api", "login", "search", "llm"}},
	} {
		for _, depth := range []int{1, 16, 128} {
			b.Run(fmt.Sprintf("%s/depth=%d", c.name, depth), func(b *testing.B) {
				next := traffic(depth, c.like, c.policies...)
				for b.Loop() {
					next()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*depth), "ns/decision")
			})
		}
	}
}
