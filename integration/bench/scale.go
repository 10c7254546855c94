package main

import (
	"fmt"
	"time"

	"sluice/internal/testbed"
)

type scaleCommand struct {
	Memory      memoryCommand      `cmd:"" help:"Resident memory for each key beside Redis, and throughput as keys grow."`
	Stalls      stallsCommand      `cmd:"" help:"The worst stall during growth, mass expiry, a snapshot and a catch-up."`
	Soak        soakCommand        `cmd:"" help:"Memory and disk under ever-new keys, and after a spike."`
	Restart     restartCommand     `cmd:"" help:"How long a restart and a catch-up take."`
	Delay       delayCommand       `cmd:"" help:"Throughput with a delay between nodes."`
	Connections connectionsCommand `cmd:"" help:"Throughput from 1 to 5,000 connections."`
}

// over is a workload spread over so many keys. With none, each call has a new one, numbered from 0.
func over(keys int, w workload) workload {
	w.keys = keys
	return w
}

// fill gives a system the workload's first keys.
func fill(t testbed.T, s *system, w workload, keys int) {
	s.prepare(t, w)
	load{work: over(0, w), connections: 8, depth: 500, calls: int64(keys)}.run(t, s)
}

const restAfterFill = 5 * time.Second

type memoryCommand struct {
	Keys []int `default:"2000000,10000000" help:"Numbers of live keys."`
	Pace pace  `embed:""`
}

func (c *memoryCommand) Run(t testbed.T) error {
	printHeader("Keys of 14 bytes", "System", "Resident bytes a key", "At rest", "Thousand calls/s, 16 deep", "With 100,000 keys", "Ratio")
	for _, keys := range c.Keys {
		for _, s := range []side{{oneRedis, gcraScript(t, manyKeysRate)}, {inMemory, throttle}, {atLeader, throttle}} {
			apart(t, "memory", func(t testbed.T) {
				large, small := s.setup(&lab{t: t}), s.setup(&lab{t: t})
				empty := large.processes[0].Resident()
				fill(t, large, s.work, keys)
				perKey := func() string { return figure(float64(large.processes[0].Resident()-empty) / float64(keys)) }
				written := perKey()
				fill(t, small, s.work, manyKeys)
				time.Sleep(restAfterFill)
				rested := perKey()
				r := c.Pace.alternate(t, [2]*system{large, small}, [2]load{{work: over(keys, s.work), depth: 16}, {work: s.work, depth: 16}})
				printRow(fmt.Sprint(keys), large.name, written, rested, figure(r.ours.rate/1000), figure(r.theirs.rate/1000), figure(r.ratio()))
			})
		}
	}
	fmt.Println("\nMemory is what one process grew by, as the last key is written and after a rest. The targets are Redis's memory, and a ratio of 0.67.")
	return nil
}

type soakCommand struct {
	Duration time.Duration `default:"20m" help:"How long new keys arrive."`
	Rate     float64       `default:"50000" help:"New keys a second. Each lives for five seconds."`
	Spike    int           `default:"3000000" help:"Keys in the spike that follows."`
	Fall     time.Duration `default:"60s" help:"How long to watch after the spike, whose keys live for a quarter of that."`
}

func (c *soakCommand) Run(t testbed.T) error {
	cluster := testbed.StartCluster(t, 3)
	s, leader, follower, start := leaderOf(cluster), cluster.Leader(), cluster.Follower(), time.Now()
	printHeader("Time", "Phase", "Keys", "Leader's resident MB", "A follower's resident MB", "Leader's disk MB")
	sample := func(phase string) {
		printRow(time.Since(start).Round(time.Second).String(), phase, fmt.Sprint(leader.Keys()),
			megabytes(leader.Resident()), megabytes(follower.Resident()), megabytes(leader.DiskBytes()))
	}
	watch := func(phase string, span time.Duration, samples int) {
		for range samples {
			time.Sleep(span / time.Duration(samples))
			sample(phase)
		}
	}
	brief := limiter("ever-new keys", 0, "CL.THROTTLE "+serialSlot+" 0 1 5")
	load{work: brief, depth: 16, rate: c.Rate, while: func() {
		watch("steady", c.Duration, 20)
		fill(t, s, limiter("a spike", 0, fmt.Sprintf("CL.THROTTLE %s 0 1 %v", aKey, c.Fall/4)), c.Spike)
		sample("spike")
		watch("after the spike", c.Fall, 6)
	}}.run(t, s)
	return nil
}

type restartCommand struct {
	Keys []int `default:"1000000,10000000" help:"Numbers of live keys."`
}

func timed(action func()) string {
	start := time.Now()
	action()
	return figure(time.Since(start).Seconds()) + " s"
}

// awaitKeys waits until a node has applied so many keys.
func awaitKeys(n *testbed.Node, keys int) {
	n.Await(func() error {
		if has := n.Keys(); has < keys {
			return fmt.Errorf("it has %d of %d keys", has, keys)
		}
		return nil
	})
}

func (c *restartCommand) Run(t testbed.T) error {
	printHeader("Keys", "Disk MB a node", "One follower, after kill -9", "All three, after kill -9", "A wiped follower, until it votes")
	for _, keys := range c.Keys {
		apart(t, "restart", func(t testbed.T) {
			cluster := testbed.StartCluster(t, 3)
			fill(t, leaderOf(cluster), throttle, keys)
			cluster.Settle()
			follower := cluster.Follower()
			disk := follower.DiskBytes()
			comeBack := func() {
				cluster.Start()
				cluster.Settle()
				awaitKeys(follower, keys)
			}
			follower.Kill()
			one := timed(comeBack)
			cluster.Kill()
			all := timed(comeBack)
			follower = cluster.Follower()
			follower.Wipe()
			printRow(fmt.Sprint(keys), megabytes(disk), one, all, timed(comeBack))
		})
	}
	return nil
}

type delayCommand struct {
	Delays   []time.Duration `default:"0s,1ms,5ms" help:"Delays between nodes, each way."`
	Duration time.Duration   `default:"2s" help:"How long each run lasts."`
}

func (c *delayCommand) Run(t testbed.T) error {
	cluster := testbed.StartFaultyCluster(t, 3)
	leader, follower := leaderOf(cluster.Cluster), atFollower(&lab{t: t, cluster: cluster.Cluster})
	printHeader("Delay each way", "System", "Depth", "Thousand calls/s", "p50 ms", "p99 ms")
	for _, delay := range c.Delays {
		cluster.Delay(delay)
		for _, s := range []*system{leader, follower} {
			for _, depth := range []int{1, 16, 128} {
				o := load{work: throttle, depth: depth, duration: c.Duration}.run(t, s)
				printRow(delay.String(), s.name, fmt.Sprint(depth), figure(o.rate()/1000), millis(quantile(o.latencies, 0.5)), millis(quantile(o.latencies, 0.99)))
			}
		}
	}
	fmt.Println("\nTraffic between nodes passes through relays in this process, also in the rows with no delay.")
	return nil
}

type connectionsCommand struct {
	Counts []int `default:"1,10,50,500,5000" help:"Numbers of connections."`
	Pace   pace  `embed:""`
}

func (c *connectionsCommand) Run(t testbed.T) error {
	redis := side{oneRedis, gcraScript(t, manyKeysRate)}
	var rows []row
	for _, count := range c.Counts {
		rows = append(rows,
			row{name: fmt.Sprint("memory-", count), ours: side{inMemory, throttle}, theirs: redis, depth: 1, connections: count},
			row{name: fmt.Sprint("cluster-", count), ours: side{atLeader, throttle}, theirs: redis, depth: 1, connections: count})
	}
	c.Pace.table(t, grouped("connections", rows))
	return nil
}
