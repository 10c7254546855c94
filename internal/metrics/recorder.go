// Package metrics counts what a node decides, for Prometheus and for the status page.
//
// Decisions are counted on the node that ran them, so a sum over a cluster has each once. The hot
// path takes one lock a unit, reads no clock and allocates nothing.
package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/resp/command"
)

// Recorder is the command.Observer that counts. Run must be running for counts to age.
type Recorder struct {
	served, committed, batchUnits, batchBytes prometheus.Histogram

	mu           sync.Mutex
	limiters     [command.Limiters]counter
	policies     policies
	refusals     refusals
	scriptErrors uint64
	uncounted    uint64

	seconds    int // ticks so far
	history    [HistorySeconds]Counts
	atLastTick Counts
}

// NewRecorder returns a recorder with nothing counted.
func NewRecorder() *Recorder {
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	seconds := []float64{.00001, .00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5}
	return &Recorder{
		served:     histogram("sluice_request_duration_seconds", "Time to answer a pipeline of commands, from a sample of them.", seconds),
		committed:  histogram("sluice_commit_duration_seconds", "Time for a batch to reach a majority's disks.", seconds),
		batchUnits: histogram("sluice_batch_pipelines", "Pipelines of commands in a committed batch.", prometheus.ExponentialBuckets(1, 2, 12)),
		batchBytes: histogram("sluice_batch_bytes", "Size of a committed batch.", prometheus.ExponentialBuckets(64, 4, 10)),
		policies:   policies{byName: map[string]*counter{}},
		refusals:   newRefusals(),
	}
}

// Decided counts a unit's decisions.
func (r *Recorder) Decided(tally *command.Tally) {
	if len(tally.Decisions) == 0 && tally.ScriptErrors == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scriptErrors += uint64(tally.ScriptErrors)
	r.uncounted += uint64(tally.Dropped)
	for i := range tally.Decisions {
		decision := &tally.Decisions[i]
		r.limiters[decision.Limiter].total.count(decision)
		if decision.Policy != "" {
			r.policies.counterOf(decision.Policy).total.count(decision)
		}
		if decision.Refused {
			r.refusals.offer(decision)
		}
	}
}

// Served notes how long a unit took.
func (r *Recorder) Served(took time.Duration) { r.served.Observe(took.Seconds()) }

// Committed notes a batch.
func (r *Recorder) Committed(units, bytes int, took time.Duration) {
	r.committed.Observe(took.Seconds())
	r.batchUnits.Observe(float64(units))
	r.batchBytes.Observe(float64(bytes))
}

// Run ages the counts until ctx ends. It ticks on the wall clock's seconds, so that the histories
// of a cluster's nodes line up.
func (r *Recorder) Run(ctx context.Context) {
	for {
		now := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-time.After(now.Round(time.Second).Add(time.Second).Sub(now)):
			r.tick()
		}
	}
}

// tick ends a second.
func (r *Recorder) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var total Counts
	for i := range r.limiters {
		total = total.plus(r.limiters[i].total)
	}
	r.history[r.seconds%HistorySeconds], r.atLastTick = total.minus(r.atLastTick), total
	r.refusals.startSecond()
	if r.seconds++; r.seconds%periodSeconds == 0 {
		for i := range r.limiters {
			r.limiters[i].startPeriod()
		}
		r.policies.startPeriod()
		r.refusals.startPeriod()
	}
}
