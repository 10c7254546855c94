package testbed

import (
	"errors"
	"strconv"
	"strings"
)

const redisClusterSlots = 16384

// StartRedisCluster starts a Redis Cluster of masters alone, which share the slots in equal ranges, in order.
func StartRedisCluster(t T, flavor Flavor, size int, args ...string) []*Redis {
	t.Helper()
	var nodes []*Redis
	var clients []*Client
	for i := range size {
		bus := Port(FreeAddr(t))
		node := StartRedis(t, flavor, append([]string{"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-require-full-coverage", "no"}, args...)...)
		client := node.Dial()
		client.Must("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		client.Must("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*redisClusterSlots/size), strconv.Itoa((i+1)*redisClusterSlots/size-1))
		for _, earlier := range clients {
			earlier.Must("CLUSTER", "MEET", "127.0.0.1", Port(node.Addr), bus)
		}
		nodes, clients = append(nodes, node), append(clients, client)
	}
	for _, client := range clients {
		Eventually(t, func() error {
			if info := client.Must("CLUSTER", "INFO").Text; !strings.Contains(info, "cluster_state:ok") || !strings.Contains(info, "cluster_slots_ok:16384") {
				return errors.New(info)
			}
			return nil
		})
	}
	return nodes
}
