package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// SentinelMaster is the name by which a SentinelGroup's Sentinels know their master.
const SentinelMaster = "main"

// SentinelGroup is a master, its replicas, and Sentinels that watch them.
type SentinelGroup struct {
	// Servers starts with the first master.
	Servers   []*Redis
	Sentinels []*Redis

	t T
}

// StartSentinelGroup returns once a failover can succeed. A master is given up after downAfterMillis.
// args go to each server.
func StartSentinelGroup(t T, flavor Flavor, replicas, sentinels, downAfterMillis int, args ...string) *SentinelGroup {
	t.Helper()
	master := StartRedis(t, flavor, args...)
	return StartSentinelGroupAround(t, flavor, master, master.Addr, replicas, sentinels, downAfterMillis, args...)
}

// StartSentinelGroupAround takes a running master, which the others reach at addr: a Relay's, say.
func StartSentinelGroupAround(t T, flavor Flavor, master *Redis, addr string, replicas, sentinels, downAfterMillis int, args ...string) *SentinelGroup {
	t.Helper()
	g := &SentinelGroup{t: t, Servers: []*Redis{master}}
	for range replicas {
		g.Servers = append(g.Servers, StartRedis(t, flavor, append([]string{"--replicaof", "127.0.0.1", Port(addr)}, args...)...))
	}
	client := master.Dial()
	client.Must("PUBLISH", "start", "replication") // a replica is online only after the first traffic
	Eventually(t, func() error {
		if online := strings.Count(client.Must("INFO", "replication").Text, "state=online"); online != replicas {
			return fmt.Errorf("%d replicas are online", online)
		}
		return nil
	})
	for range sentinels {
		s := &Redis{Addr: FreeAddr(t), Dir: t.TempDir()}
		file := filepath.Join(s.Dir, "sentinel.conf")
		Check(t, os.WriteFile(file, fmt.Appendf(nil, "bind 127.0.0.1\nport %s\ndir %q\nsentinel monitor %[3]s 127.0.0.1 %[4]s %[5]d\n"+
			"sentinel down-after-milliseconds %[3]s %[6]d\nsentinel failover-timeout %[3]s 3000\n",
			Port(s.Addr), s.Dir, SentinelMaster, Port(addr), sentinels/2+1, downAfterMillis), 0o600))
		s.Process = NewProcess(t, "sentinel at "+s.Addr, flavor.Server(t), file, "--sentinel")
		s.Start()
		g.Sentinels = append(g.Sentinels, s)
	}
	for _, s := range g.Sentinels {
		client := s.Dial()
		Eventually(t, func() error {
			known := client.Must("SENTINEL", "REPLICAS", SentinelMaster).String()
			if strings.Count(known, "master-link-status ok") != replicas || len(client.Must("SENTINEL", "SENTINELS", SentinelMaster).Items) != sentinels-1 {
				return errors.New("a Sentinel has not found all the others")
			}
			return nil
		})
	}
	return g
}

// URL is what sluice serve --redis takes for the group.
func (g *SentinelGroup) URL() string {
	url := "redis://" + g.Sentinels[0].Addr + "?master_name=" + SentinelMaster
	for _, s := range g.Sentinels[1:] {
		url += "&addr=" + s.Addr
	}
	return url
}

// Master returns the server that the first Sentinel takes for the master.
func (g *SentinelGroup) Master() *Redis {
	g.t.Helper()
	port := g.Sentinels[0].Dial().Must("SENTINEL", "GET-MASTER-ADDR-BY-NAME", SentinelMaster).Items[1].Text
	for _, server := range g.Servers {
		if Port(server.Addr) == port {
			return server
		}
	}
	g.t.Fatalf("the Sentinel names port %s, which is no server's", port)
	return nil
}
