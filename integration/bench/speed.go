package main

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"sluice/internal/testbed"
)

// pace is how long each side of a row runs.
type pace struct {
	Duration time.Duration `default:"300ms" help:"How long each side runs in a round."`
	Rounds   int           `default:"9" help:"How many rounds the sides alternate for."`
}

type speedCommand struct {
	Rows *regexp.Regexp `default:"." help:"Run only the rows whose name matches this regular expression."`
	Pace pace           `embed:""`
	List bool           `help:"Name the rows, and run none."`
	SVG  string         `name:"svg" type:"path" help:"Draw the rows that have Redis beside them into this file."`
}

func (c *speedCommand) Run(t testbed.T) error {
	willRun := func(id string) bool { return !c.List && c.Rows.MatchString(id) }
	rows := slices.Concat(throttleRows(t), limiterRows(), metricsRows(), scriptRows(t, willRun), commandRows())
	rows = slices.DeleteFunc(rows, func(r row) bool { return !c.Rows.MatchString(r.id()) })
	if len(rows) == 0 {
		return fmt.Errorf("no row matches %s: --list names them", c.Rows)
	}
	if c.List {
		for _, r := range rows {
			fmt.Println(r.id())
		}
		return nil
	}
	results := c.Pace.table(t, rows)
	if c.SVG == "" {
		return nil
	}
	return os.WriteFile(c.SVG, chart(results), 0o644)
}

// A result is a measured row.
type result struct {
	row
	ours, theirs summary
	// ratios has each round's ratio of rates, sorted.
	ratios []float64
}

func (r result) ratio() float64 { return median(r.ratios) }

// A summary is the median of each of a side's figures over the rounds.
type summary struct {
	system, work  string
	rate          float64
	p50, p99, cpu time.Duration
}

// table measures rows, each on servers of its own, and prints each as it ends. One that fails stops no other.
func (p pace) table(t testbed.T, rows []row) (results []result) {
	printHeader("Row", "sluice", "Beside", "Depth", "Thousand calls/s", "Ratio (range)", "Target", "p50 ms", "p99 ms", "CPU µs/call")
	for _, r := range rows {
		apart(t, r.id(), func(t testbed.T) {
			measured := p.compare(t, r)
			measured.print()
			results = append(results, measured)
		})
	}
	fmt.Println("\nPairs of figures are sluice / beside. Latency is that of a whole pipeline, and CPU that of all the servers.")
	return results
}

func (p pace) compare(t testbed.T, r row) result {
	servers := &lab{t: t}
	var systems [2]*system
	var loads [2]load
	for i, s := range []side{r.ours, r.theirs} {
		systems[i], loads[i] = s.setup(servers), load{work: s.work, connections: r.connections, depth: r.depth}
		systems[i].prepare(t, s.work)
	}
	leaders := systems[0].node.Stat("raft_leader_changes")
	measured := p.alternate(t, systems, loads)
	if systems[0].node.Stat("raft_leader_changes") != leaders {
		t.Fatalf("the leader changed under load")
	}
	measured.row = r
	return measured
}

// alternate warms both sides up, then runs them in turn.
func (p pace) alternate(t testbed.T, systems [2]*system, loads [2]load) (r result) {
	for i := range loads {
		loads[i].duration = p.Duration / 3
		loads[i].run(t, systems[i])
		loads[i].duration = p.Duration
	}
	var outcomes [2][]outcome
	for round := range max(1, p.Rounds) {
		for _, i := range []int{round % 2, 1 - round%2} {
			outcomes[i] = append(outcomes[i], loads[i].run(t, systems[i]))
		}
		r.ratios = append(r.ratios, outcomes[0][round].rate()/outcomes[1][round].rate())
	}
	slices.Sort(r.ratios)
	r.ours, r.theirs = summarize(systems[0], loads[0].work, outcomes[0]), summarize(systems[1], loads[1].work, outcomes[1])
	return r
}

func summarize(s *system, w workload, outcomes []outcome) summary {
	var rates []float64
	var p50s, p99s, cpus []time.Duration
	for _, o := range outcomes {
		rates, cpus = append(rates, o.rate()), append(cpus, o.cpuPerCall())
		p50s, p99s = append(p50s, quantile(o.latencies, 0.5)), append(p99s, quantile(o.latencies, 0.99))
	}
	return summary{system: s.name, work: w.name, rate: median(rates), p50: median(p50s), p99: median(p99s), cpu: median(cpus)}
}

func median[T interface{ ~int64 | ~float64 }](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r result) print() {
	target := "none"
	if r.target > 0 {
		target = fmt.Sprintf("%gx, %s", r.target, verdict(r.ratio() >= r.target))
	}
	depth := fmt.Sprint(r.depth)
	if connections := cmp.Or(r.connections, defaultConnections); connections != defaultConnections {
		depth += fmt.Sprintf(" on %d conn.", connections)
	}
	printRow(r.id(), r.ours.system+": "+r.ours.work, r.theirs.system+": "+r.theirs.work, depth,
		figure(r.ours.rate/1000)+" / "+figure(r.theirs.rate/1000),
		fmt.Sprintf("**%.2fx** (%.2f to %.2f)", r.ratio(), r.ratios[0], r.ratios[len(r.ratios)-1]), target,
		millis(r.ours.p50)+" / "+millis(r.theirs.p50), millis(r.ours.p99)+" / "+millis(r.theirs.p99),
		millis(1000*r.ours.cpu)+" / "+millis(1000*r.theirs.cpu))
}
