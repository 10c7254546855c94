package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sluice/resp/command"
	"sluice/resp/server"
)

// Node is where a scrape reads what the Recorder does not count.
type Node struct {
	Version string
	Status  func() command.Status
	Clients func() server.Stats
	// RedisErrors is set on a proxy.
	RedisErrors func() uint64
}

// Handler serves the metrics of a node to Prometheus.
func (r *Recorder) Handler(node Node) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector(r.collect), collector(node.collect), r.served, r.committed, r.batchUnits, r.batchBytes,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// collector makes its series afresh at each scrape.
type collector func(scrape)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

type scrape chan<- prometheus.Metric

func (s scrape) send(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
	desc := prometheus.NewDesc(name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(desc, kind, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s <- metric
}

func (s scrape) counter(name, help string, value uint64, labels prometheus.Labels) {
	s.send(prometheus.CounterValue, name, help, float64(value), labels)
}

func (s scrape) gauge(name, help string, value int64, labels prometheus.Labels) {
	s.send(prometheus.GaugeValue, name, help, float64(value), labels)
}

func (s scrape) flag(name, help string, set bool, labels prometheus.Labels) {
	var value int64
	if set {
		value = 1
	}
	s.gauge(name, help, value, labels)
}

func (r *Recorder) collect(s scrape) {
	r.mu.Lock()
	limiters, scriptErrors, uncounted := r.limiters, r.scriptErrors, r.uncounted
	policies := make(map[string]Counts, len(r.policies.byName))
	for name, policy := range r.policies.byName {
		policies[name] = policy.total
	}
	r.mu.Unlock()

	for limiter := range command.Limiter(command.Limiters) {
		total := limiters[limiter].total
		for result, count := range map[string]uint64{"admitted": total.Admitted + total.Shadow, "refused": total.Refused} {
			s.counter("sluice_decisions_total", "Decisions that this node made, by what the caller was told.",
				count, prometheus.Labels{"limiter": limiter.String(), "result": result})
		}
	}
	for name, total := range policies {
		for result, count := range map[string]uint64{"admitted": total.Admitted, "refused": total.Refused, "shadow_refused": total.Shadow} {
			s.counter("sluice_policy_decisions_total", "Decisions that this node made under each policy.",
				count, prometheus.Labels{"policy": name, "result": result})
		}
	}
	s.counter("sluice_uncounted_decisions_total", "Decisions left out of the other counts, as one pipeline's scripts made too many.", uncounted, nil)
	s.counter("sluice_script_errors_total", "Scripts that ended in an error.", scriptErrors, nil)
}

func (n Node) collect(s scrape) {
	status, clients := n.Status(), n.Clients()
	s.gauge("sluice_build_info", "Always 1.", 1, prometheus.Labels{"version": n.Version, "mode": string(status.Mode)})
	s.flag("sluice_ready", "Whether this node can serve.", status.Problem == "", nil)

	s.gauge("sluice_connections", "Open client connections.", int64(clients.Clients), nil)
	s.gauge("sluice_max_connections", "The limit on client connections.", int64(clients.MaxClients), nil)
	s.gauge("sluice_held_replies", "Replies that BLOCK is holding back.", int64(clients.HeldReplies), nil)
	s.counter("sluice_connections_accepted_total", "Client connections accepted.", clients.Accepted, nil)
	s.counter("sluice_connections_rejected_total", "Client connections turned away.", clients.Rejected, nil)
	s.counter("sluice_connections_evicted_total", "Client connections closed for passing a limit on memory.", clients.Evicted, nil)
	s.counter("sluice_commands_total", "Commands from this node's clients.", clients.Commands, nil)

	if n.RedisErrors != nil {
		s.counter("sluice_redis_errors_total", "Calls that Redis failed to serve.", n.RedisErrors(), nil)
	}
	if status.Mode != command.ModeProxy {
		s.gauge("sluice_keys", "Keys in all databases.", int64(status.Keys()), nil)
		s.gauge("sluice_data_bytes", "Memory that keys and values take.", status.DataBytes, nil)
		s.gauge("sluice_max_data_bytes", "The limit on memory for keys and values; 0 is none.", status.MaxMemory, nil)
	}
	if status.Mode == command.ModeRaft {
		collectCluster(s, &status)
	}
}

func collectCluster(s scrape, status *command.Status) {
	self := status.Self()
	s.flag("sluice_leader", "Whether this node leads.", self.Leader, nil)
	s.gauge("sluice_raft_term", "The Raft term.", int64(status.Term), nil)
	s.counter("sluice_leader_changes_total", "Changes of leader that this node has seen.", status.LeaderChanges, nil)
	s.counter("sluice_applied_entries_total", "This node's position in the log.", self.Applied, nil)
	// A wiped node is listed under its old id and its new one until the old is removed.
	members := map[string]command.Member{}
	for _, member := range status.Members {
		if !members[member.Address].Reachable {
			members[member.Address] = member
		}
	}
	for address, member := range members {
		labels := prometheus.Labels{"member": address}
		s.flag("sluice_member_up", "Whether this node can reach a member.", member.Reachable, labels)
		if lag, known := status.Lag(member); known && self.Leader && !member.Self {
			s.gauge("sluice_follower_lag_entries", "Log entries that a follower is behind by, as the leader sees it.", int64(lag), labels)
		}
	}
}
