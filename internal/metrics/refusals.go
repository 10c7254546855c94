package metrics

import (
	"cmp"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"slices"

	"sluice/resp/command"
)

// refusals finds the most refused keys of the last minute, in bounded memory and time.
//
// In a flood it takes samples, each of which stands for the refusals since the one before. The gaps
// are random, so that no rhythm in the traffic can hide a key.
type refusals struct {
	skip    int // refusals until the next sample
	gap     int // what skip started from
	samples int // in this second
	random  *rand.Rand
	seed    maphash.Seed
	periods [periods]refusalTable // newest first
}

// refusalTable is one period's keys. Entries past its length keep their buffers for reuse.
type refusalTable struct {
	entries   []refusal
	positions map[uint64]int // by hash
	estimated bool
}

type refusal struct {
	command.Decision
	hash, count uint64
}

func newRefusals() refusals {
	r := refusals{skip: 1, gap: 1, random: rand.New(rand.NewPCG(rand.Uint64(), 0)), seed: maphash.MakeSeed()}
	for i := range r.periods {
		r.periods[i].positions = map[uint64]int{}
	}
	return r
}

func (r *refusals) offer(decision *command.Decision) {
	if r.skip--; r.skip == 0 {
		r.sample(decision)
	}
}

func (r *refusals) sample(decision *command.Decision) {
	type identity struct {
		key     uint64
		policy  string
		limiter command.Limiter
		shadow  bool
	}
	hash := maphash.Comparable(r.seed, identity{maphash.Bytes(r.seed, decision.Key), decision.Policy, decision.Limiter, decision.Shadow})
	table := &r.periods[0]
	table.entryOf(hash, decision).count += uint64(r.gap)
	if r.samples++; r.samples > exactRefusals {
		stride := 2 << ((r.samples - exactRefusals) / samplesPerStride)
		r.gap, table.estimated = 1+r.random.IntN(2*stride-1), true
	}
	r.skip = r.gap
}

func (r *refusals) startSecond() { r.skip, r.gap, r.samples = 1, 1, 0 }

func (r *refusals) startPeriod() {
	oldest := r.periods[periods-1]
	copy(r.periods[1:], r.periods[:])
	clear(oldest.positions)
	r.periods[0] = refusalTable{entries: oldest.entries[:0], positions: oldest.positions}
}

func (t *refusalTable) entryOf(hash uint64, decision *command.Decision) *refusal {
	if position, found := t.positions[hash]; found {
		return &t.entries[position]
	}
	if len(t.entries) == keysPerPeriod {
		t.dropLighterHalf()
	}
	position := len(t.entries)
	t.entries, t.positions[hash] = slices.Grow(t.entries, 1)[:position+1], position
	entry := &t.entries[position]
	key := append(entry.Key[:0], decision.Key...)
	*entry = refusal{Decision: *decision, hash: hash}
	entry.Key = key
	return entry
}

func (t *refusalTable) dropLighterHalf() {
	slices.SortFunc(t.entries, func(a, b refusal) int { return cmp.Compare(b.count, a.count) })
	t.entries, t.estimated = t.entries[:keysPerPeriod/2], true
	clear(t.positions)
	for position := range t.entries {
		t.positions[t.entries[position].hash] = position
	}
}

// top lists the most refused keys, and reports whether their counts are estimates.
func (r *refusals) top() (keys []RefusedKey, estimated bool) {
	type sum struct {
		*refusal
		total uint64
	}
	sums := make(map[uint64]sum, len(r.periods[1].entries))
	for i := range r.periods {
		table := &r.periods[i]
		estimated = estimated || table.estimated
		for j := range table.entries {
			entry := &table.entries[j]
			sums[entry.hash] = sum{entry, sums[entry.hash].total + entry.count}
		}
	}
	ranked := slices.SortedFunc(maps.Values(sums), func(a, b sum) int {
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.hash, b.hash))
	})
	for _, s := range ranked[:min(len(ranked), MaxRefusedKeys)] {
		keys = append(keys, RefusedKey{
			Key: legible(s.Key), Limiter: s.Limiter.String(), Policy: s.Policy, Shadow: s.Shadow, Count: s.total,
		})
	}
	return keys, estimated
}
