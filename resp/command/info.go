package command

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sluice/resp/server"
)

func init() {
	register("server", &Spec{Name: "info", Arity: -1, Flags: Local, Run: info, Syntax: "[section [section ...]]", Summary: "Describes this node."})
}

// infoText is lines of name:value.
type infoText []byte

func (t *infoText) add(name, value string) { *t = fmt.Appendf(*t, "%s:%s\r\n", name, value) }

func (t *infoText) count(name string, n int) { t.add(name, strconv.Itoa(n)) }

func (t *infoText) total(name string, n uint64) { t.add(name, strconv.FormatUint(n, 10)) }

func (t *infoText) flag(name string, set bool) {
	if set {
		t.count(name, 1)
	} else {
		t.count(name, 0)
	}
}

// size adds a number of bytes, and the same in Redis's short form.
func (t *infoText) size(name string, bytes uint64) {
	t.total(name, bytes)
	short := fmt.Sprintf("%dB", bytes)
	for i, unit := range "KMGT" {
		if scale := uint64(1) << (10 * (i + 1)); bytes >= scale {
			short = fmt.Sprintf("%.2f%c", float64(bytes)/float64(scale), unit)
		}
	}
	t.add(name+"_human", short)
}

// infoReport is INFO's reply, and what it is made from.
type infoReport struct {
	infoText
	topology
	frontend *Frontend
	stats    server.Stats
}

var infoSections = []struct {
	title string
	write func(*infoReport)
}{
	{"Server", (*infoReport).server},
	{"Clients", (*infoReport).clients},
	{"Memory", (*infoReport).memory},
	{"Persistence", (*infoReport).persistence},
	{"Stats", (*infoReport).counters},
	{"Replication", (*infoReport).replication},
	{"Nodes", (*infoReport).members},
	{"CPU", (*infoReport).cpu},
	{"Cluster", func(r *infoReport) { r.flag("cluster_enabled", r.clustered()) }},
	{"Keyspace", (*infoReport).keyspace},
}

func info(c *Context) {
	asked := func(section string) bool {
		return slices.ContainsFunc(c.Args[1:], func(word []byte) bool { return is(word, section) })
	}
	all := len(c.Args) == 1 || asked("all") || asked("default") || asked("everything")
	var report infoReport
	sections := infoSections[:1] // a script runs away from the client's node, and gets only the version
	if s := c.Session; s != nil {
		report, sections = infoReport{topology: s.topology(), frontend: s.frontend, stats: s.conn.Server().Stats()}, infoSections
	}
	for _, section := range sections {
		if all || asked(strings.ToLower(section.title)) {
			if len(report.infoText) > 0 {
				report.infoText = append(report.infoText, "\r\n"...)
			}
			report.infoText = fmt.Appendf(report.infoText, "# %s\r\n", section.title)
			section.write(&report)
		}
	}
	c.Out.Verbatim("txt", report.infoText)
}

func (r *infoReport) server() {
	r.add("redis_version", redisVersion)
	r.add("redis_mode", "standalone") // any node takes any keys together
	r.add("server_name", "sluice")
	if r.frontend == nil {
		return
	}
	uptime := r.stats.Uptime
	r.add("sluice_version", r.frontend.Version)
	r.add("sluice_mode", string(r.Mode))
	r.flag("sluice_ready", r.Problem == "")
	if r.Problem != "" {
		r.add("sluice_problem", strings.Join(strings.Fields(r.Problem), " "))
	}
	r.add("os", runtime.GOOS+" "+runtime.GOARCH)
	r.count("arch_bits", strconv.IntSize)
	r.count("process_id", os.Getpid())
	r.add("run_id", r.self.ID)
	r.add("tcp_port", r.self.portText())
	r.count("server_time_usec", int(time.Now().UnixMicro()))
	r.count("uptime_in_seconds", int(uptime/time.Second))
	r.count("uptime_in_days", int(uptime/(24*time.Hour)))
}

func (r *infoReport) clients() {
	r.count("connected_clients", r.stats.Clients)
	r.count("maxclients", r.stats.MaxClients)
	r.count("blocked_clients", r.stats.Waiting)
	r.count("held_replies", r.stats.HeldReplies)
}

func (r *infoReport) memory() {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	r.size("used_memory", uint64(r.DataBytes))
	r.size("used_memory_runtime", samples[0].Value.Uint64()-samples[1].Value.Uint64())
	r.size("maxmemory", uint64(r.MaxMemory))
	r.add("maxmemory_policy", "noeviction")
}

func (r *infoReport) persistence() {
	r.flag("loading", false) // requests wait for a node that is catching up, so clients need not
	r.flag("aof_enabled", r.Mode == ModeRaft)
}

func (r *infoReport) counters() {
	r.total("total_connections_received", r.stats.Accepted)
	r.total("total_commands_processed", r.stats.Commands)
	r.total("rejected_connections", r.stats.Rejected)
	r.total("evicted_clients", r.stats.Evicted)
	r.count("evicted_keys", 0)
	r.count("pubsub_channels", r.frontend.Hub.topicCount(channelTopic))
	r.count("pubsub_patterns", r.frontend.Hub.topicCount(patternTopic))
}

func (r *infoReport) replication() {
	var replicas []endpoint
	if r.self.Leader {
		r.add("role", "master")
		replicas = r.replicas()
	} else {
		link := "down"
		if r.hasLeader {
			link = "up"
		}
		r.add("role", "slave")
		r.add("master_host", r.leader.host)
		r.add("master_port", r.leader.portText())
		r.add("master_link_status", link)
		r.total("slave_repl_offset", r.self.Applied)
		r.flag("slave_read_only", false)
	}
	r.count("connected_slaves", len(replicas))
	for i, node := range replicas {
		r.add("slave"+strconv.Itoa(i), fmt.Sprintf("ip=%s,port=%d,state=online,offset=%d,lag=0", node.host, node.port, node.Applied))
	}
	r.total("master_repl_offset", r.self.Applied)
	r.count("raft_members", len(r.Members))
	r.count("raft_voters", r.voters())
	r.flag("raft_voter", r.self.Voter)
	r.total("raft_term", r.Term)
	r.total("raft_leader_changes", r.LeaderChanges)
}

func (r *infoReport) members() {
	for i, member := range r.ByAddress() {
		line := fmt.Sprintf("address=%s,role=%s", member.Address, member.Role())
		if lag, known := r.Lag(member); known {
			line += fmt.Sprintf(",lag=%d", lag)
		}
		if member.Self {
			line += ",self=1"
		}
		r.add("node"+strconv.Itoa(i), line)
	}
}

func (r *infoReport) cpu() {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	r.add("used_cpu_sys", fmt.Sprintf("%.6f", time.Duration(usage.Stime.Nano()).Seconds()))
	r.add("used_cpu_user", fmt.Sprintf("%.6f", time.Duration(usage.Utime.Nano()).Seconds()))
}

func (r *infoReport) keyspace() {
	for _, db := range r.Databases {
		r.add("db"+strconv.Itoa(db.Number), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", db.Keys, db.Expiring))
	}
}
