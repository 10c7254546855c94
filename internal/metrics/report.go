package metrics

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"sluice/resp/command"
)

// Report is what a node, or a cluster, has decided lately.
type Report struct {
	// History has each whole second, newest first.
	History []Counts `json:"history"`

	// These cover about a minute.
	Limiters    map[string]Counts `json:"limiters"`
	Policies    map[string]Counts `json:"policies,omitzero"`
	MostRefused []RefusedKey      `json:"most_refused"`
	// Estimated is set if MostRefused comes from samples, or has lost some keys.
	Estimated bool `json:"estimated"`
}

// Caller is a key under one limit.
type Caller struct {
	// Key is quoted, with escapes, unless it is plain printable text.
	Key     string `json:"key"`
	Limiter string `json:"limiter"`
	Policy  string `json:"policy,omitzero"`
	Shadow  bool   `json:"shadow,omitzero"`
}

// RefusedKey is how often a caller was refused.
type RefusedKey struct {
	Caller
	Count uint64 `json:"count"`
}

// legible spells any bytes so that no two keys look alike, and none can disturb the text around it.
func legible(key []byte) string {
	text := string(key)
	if quoted := strconv.Quote(text); text == "" || len(quoted) != len(text)+2 || strings.TrimSpace(text) != text {
		return quoted
	}
	return text
}

// Report describes what this node has decided lately.
func (r *Recorder) Report() Report {
	report := Report{Limiters: map[string]Counts{}, Policies: map[string]Counts{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	for age := range min(r.seconds, HistorySeconds) {
		report.History = append(report.History, r.history[(r.seconds-1-age)%HistorySeconds])
	}
	for limiter := range command.Limiter(command.Limiters) {
		if recent := r.limiters[limiter].recent(); recent.Total() > 0 {
			report.Limiters[limiter.String()] = recent
		}
	}
	for name, policy := range r.policies.byName {
		if recent := policy.recent(); recent.Total() > 0 {
			report.Policies[name] = recent
		}
	}
	report.MostRefused, report.Estimated = r.refusals.top()
	return report
}

// Merge adds up nodes' reports.
func Merge(reports ...Report) Report {
	sum := Report{History: []Counts{}, Limiters: map[string]Counts{}, Policies: map[string]Counts{}, MostRefused: []RefusedKey{}}
	refused := map[Caller]uint64{}
	for _, report := range reports {
		for age, counts := range report.History {
			if age == len(sum.History) {
				sum.History = append(sum.History, Counts{})
			}
			sum.History[age] = sum.History[age].plus(counts)
		}
		for name, counts := range report.Limiters {
			sum.Limiters[name] = sum.Limiters[name].plus(counts)
		}
		for name, counts := range report.Policies {
			sum.Policies[name] = sum.Policies[name].plus(counts)
		}
		for _, key := range report.MostRefused {
			refused[key.Caller] += key.Count
		}
		sum.Estimated = sum.Estimated || report.Estimated
	}
	for caller, count := range refused {
		sum.MostRefused = append(sum.MostRefused, RefusedKey{caller, count})
	}
	slices.SortFunc(sum.MostRefused, func(a, b RefusedKey) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Limiter, b.Limiter), cmp.Compare(a.Policy, b.Policy))
	})
	sum.MostRefused = sum.MostRefused[:min(len(sum.MostRefused), MaxRefusedKeys)]
	return sum
}
