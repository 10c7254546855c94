package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/internal/testbed"
)

type sentinelCommand struct {
	Trials    int           `default:"5" help:"How many times each fault strikes each system."`
	Limit     int           `default:"10000" help:"The limit that clients race for. The fault comes when a quarter is spent."`
	Partition time.Duration `default:"5s" help:"How long a partition lasts."`
	DownAfter time.Duration `default:"1s" help:"Sentinel's down-after-milliseconds. At 300ms it fails over again and again."`
}

// A contender is a replicated system, with the ways to reach it and harm it.
type contender struct {
	command []string
	// client reaches the system from the side of the majority.
	client          func(index int) *redis.Client
	leaderAddr      string
	kill, cut, heal func()
}

func (c *sentinelCommand) Run(t testbed.T) error {
	printHeader("Fault", "System", "Admitted past the limit, each trial", "Errors", "Median pause ms", "Longest", "Errors beside the old leader")
	for _, fault := range []string{"kill -9", "partition"} {
		for _, system := range []struct {
			name  string
			start func(testbed.T) contender
		}{{"sluice", c.sluice}, {"Redis with Sentinel", c.redis}} {
			var past []string
			var pauses []time.Duration
			var failures, strandedFailures int64
			for range c.Trials {
				apart(t, system.name, func(t testbed.T) {
					clients, stranded := c.trial(t, system.start(t), fault == "partition")
					past = append(past, fmt.Sprint(max(0, clients.admitted.Load()+stranded.admitted.Load()-int64(c.Limit))))
					pauses = append(pauses, clients.pause())
					failures, strandedFailures = failures+clients.errors.Load(), strandedFailures+stranded.errors.Load()
				})
			}
			if len(pauses) > 0 {
				printRow(fault, system.name, strings.Join(past, ", "), fmt.Sprint(failures), millis(median(pauses)), millis(slices.Max(pauses)), fmt.Sprint(strandedFailures))
			}
		}
	}
	fmt.Printf("\nEight clients race for a limit of %d. In a partition, four more can reach only the old leader. Errors are summed over the trials.\n", c.Limit)
	return nil
}

func (c *sentinelCommand) trial(t testbed.T, system contender, partition bool) (clients, stranded *callers) {
	clients, stranded = &callers{}, &callers{}
	defer clients.stop()
	defer stranded.stop()
	for i := range 8 {
		clients.add(system.client(i), system.command)
		if partition && i%2 == 0 {
			stranded.add(direct(system.leaderAddr), system.command)
		}
	}
	await := func(what string, happened func() bool) {
		testbed.Eventually(t, func() error {
			if !happened() {
				return errors.New(what)
			}
			return nil
		})
	}
	await("the limit is not being spent", func() bool { return clients.admitted.Load()+stranded.admitted.Load() > int64(c.Limit/4) })
	if partition {
		system.cut()
		time.Sleep(c.Partition)
		clients.served(t)
		system.heal()
	} else {
		system.kill()
	}
	clients.served(t)
	refused := clients.refused.Load()
	await("no call is refused", func() bool { return clients.refused.Load() > refused+100 })
	return clients, stranded
}

func (c *sentinelCommand) rate() string { return fmt.Sprintf(" %d 1 3600", c.Limit-1) }

func (c *sentinelCommand) sluice(t testbed.T) contender {
	cluster := testbed.StartFaultyCluster(t, 3)
	leader := cluster.Leader()
	return contender{
		command:    strings.Fields("CL.THROTTLE key" + c.rate()),
		client:     func(index int) *redis.Client { return direct(cluster.Others(leader)[index%2].Addr) },
		leaderAddr: leader.Addr, kill: leader.Kill, cut: func() { cluster.Isolate(leader) }, heal: cluster.Heal,
	}
}

// redis is a primary, two replicas and three Sentinels. All but the stranded clients reach the primary through a relay.
func (c *sentinelCommand) redis(t testbed.T) contender {
	primary := testbed.StartRedis(t, testbed.Redis88)
	relay := testbed.StartRelay(t, primary.Addr)
	group := testbed.StartSentinelGroupAround(t, testbed.Redis88, primary, relay.Addr, 2, 3, int(c.DownAfter.Milliseconds()))
	options, err := redis.ParseFailoverURL(group.URL())
	testbed.Check(t, err)
	options.MaxRetries, options.DialerRetries = -1, 1
	source := gcraScript(t, "").setup[0][2]
	return contender{
		command:    append([]string{"EVAL", source}, strings.Fields("1 key"+c.rate())...),
		client:     func(int) *redis.Client { return redis.NewFailoverClient(options) },
		leaderAddr: primary.Addr, kill: primary.Kill,
		cut:  func() { relay.Set(testbed.Flow{Stalled: true}, testbed.Flow{Stalled: true}) },
		heal: func() { relay.Drop(); relay.Set(testbed.Flow{}, testbed.Flow{}) },
	}
}
