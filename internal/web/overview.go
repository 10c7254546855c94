package web

import (
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"sluice/internal/metrics"
	"sluice/resp/command"
)

// overview is the page's data: the whole cluster, as this node can see it.
type overview struct {
	Time    int64        `json:"time"` // the Unix second in which the history ends
	Version string       `json:"version"`
	Mode    command.Mode `json:"mode"`
	Problem string       `json:"problem"`
	Nodes   []node       `json:"nodes"`

	Keys      int   `json:"keys"`
	DataBytes int64 `json:"data_bytes"`
	MaxMemory int64 `json:"max_memory"`

	Traffic  metrics.Report `json:"traffic"`
	Policies policyList     `json:"policies"`
}

type node struct {
	Address string       `json:"address"`
	Role    command.Role `json:"role"`
	Self    bool         `json:"self"`
	Lag     *uint64      `json:"lag"` // nil if unknown
}

// EncodeReport is what a node tells the others' pages.
func EncodeReport(recorder *metrics.Recorder) []byte {
	encoded, _ := json.Marshal(recorder.Report()) // plain data always encodes
	return encoded
}

// overviews serves one overview to all who ask while it is fresh.
type overviews struct {
	config *Config

	mu       sync.Mutex
	encoded  []byte
	expires  time.Time
	policies policyReader
}

func (o *overviews) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(o.latest()) // fails only if the client has gone
}

func (o *overviews) latest() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Now().After(o.expires) {
		o.encoded, _ = json.Marshal(o.gather()) // plain data always encodes
		o.expires = time.Now().Add(overviewLifetime)
	}
	return o.encoded
}

func (o *overviews) gather() overview {
	now, traffic, status := time.Now(), o.traffic(), o.config.Engine.Status()
	view := overview{
		Time: now.Unix(), Version: o.config.Version, Mode: status.Mode, Problem: status.Problem,
		Keys: status.Keys(), DataBytes: status.DataBytes, MaxMemory: status.MaxMemory, Traffic: traffic,
	}
	for _, member := range status.ByAddress() {
		shown := node{Address: member.Address, Role: member.Role(), Self: member.Self}
		if lag, known := status.Lag(member); known {
			shown.Lag = &lag
		}
		view.Nodes = append(view.Nodes, shown)
	}
	if status.Problem == "" {
		o.policies.refresh(o.config.Engine, traffic.Policies)
	}
	view.Policies = o.policies.list(traffic.Policies)
	view.Traffic.Policies = nil
	return view
}

func (o *overviews) traffic() metrics.Report {
	reports := []metrics.Report{o.config.Recorder.Report()}
	if o.config.Reports != nil {
		for _, encoded := range o.config.Reports() {
			var report metrics.Report
			if json.Unmarshal(encoded, &report) == nil { // a node with --http off sends nothing
				reports = append(reports, report)
			}
		}
	}
	return metrics.Merge(reports...)
}
