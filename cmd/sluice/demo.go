package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/resp/command"
)

const (
	demoSize         = 3
	demoStartTimeout = 30 * time.Second
	demoPollInterval = 20 * time.Millisecond
	demoLogTailBytes = 2 << 10
)

type demoCommand struct {
	Port         int           `default:"7379" help:"Port of the first node; the others take the next two."`
	Traffic      bool          `help:"Make calls, so that the status page has something to show."`
	RestartAfter time.Duration `default:"15s" help:"How long a node that you kill stays down."`
}

func (*demoCommand) Help() string {
	return "The nodes keep their data in a temporary directory, which Ctrl-C removes.\n\nExample:\n\n    sluice demo --traffic"
}

// demoNode is a child process, so that killing it is a real failure.
type demoNode struct {
	port   int
	dir    string
	client *redis.Client
	child  *exec.Cmd
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func (c *demoCommand) Run(ctx context.Context) (err error) {
	if err := c.checkPorts(); err != nil {
		return err
	}
	signal.Ignore(syscall.SIGPIPE) // a closed pipe or terminal must not skip the cleaning up
	interrupted, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(interrupted)
	var running sync.WaitGroup
	end(c.run(ctx, end, dir, &running))
	running.Wait()
	if err := os.RemoveAll(dir); err != nil || interrupted.Err() == nil {
		return errors.Join(context.Cause(ctx), err)
	}
	fmt.Println("\nStopped the nodes and removed their data.")
	return nil
}

func (c *demoCommand) checkPorts() error {
	if highest := math.MaxUint16 - httpOffset - demoSize + 1; c.Port < 1 || c.Port > highest {
		return fmt.Errorf("--port must be from 1 to %d", highest)
	}
	for i := range demoSize {
		for _, port := range []int{c.Port + i, c.Port + i + httpOffset} {
			listener, err := net.Listen("tcp", loopback(port))
			if err == nil {
				err = listener.Close()
			}
			if err != nil {
				return fmt.Errorf("the demo needs port %d; free it, or choose others with --port: %w", port, err)
			}
		}
	}
	return nil
}

// run returns when ctx ends or the cluster cannot start. Ending ctx kills the nodes.
func (c *demoCommand) run(ctx context.Context, fail context.CancelCauseFunc, dir string, running *sync.WaitGroup) error {
	var nodes []*demoNode
	var pids []int
	for port := c.Port; port < c.Port+demoSize; port++ {
		node := &demoNode{port: port, dir: filepath.Join(dir, strconv.Itoa(port)), client: newClient(loopback(port), security{})}
		if err := c.launch(ctx, node); err != nil {
			return err
		}
		nodes, pids = append(nodes, node), append(pids, node.child.Process.Pid)
		running.Go(func() { fail(errors.Join(c.keep(ctx, node), node.client.Close())) })
	}
	leader, err := awaitDemo(ctx, nodes)
	if err != nil {
		return err
	}
	if c.Traffic {
		if err := storeDemoPolicies(ctx, nodes[leader].client); err != nil {
			return err
		}
		running.Go(func() { makeTraffic(ctx, nodes) })
	}
	c.greet(pids, leader)
	<-ctx.Done()
	return nil
}

func (c *demoCommand) launch(ctx context.Context, node *demoNode) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(node.dir + ".log")
	if err != nil {
		return err
	}
	var peers []string
	for i := range demoSize {
		peers = append(peers, loopback(c.Port+i))
	}
	node.child = exec.CommandContext(ctx, program, "serve", "--listen", loopback(node.port), "--http", loopback(node.port+httpOffset),
		"--data-dir", node.dir, "--peers", strings.Join(peers, ","))
	node.child.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SLUICE_") })
	node.child.Stderr, node.child.SysProcAttr = log, demoChildAttributes()
	return errors.Join(node.child.Start(), log.Close())
}

// keep restarts a node that was killed. One that fails by itself ends the demo.
func (c *demoCommand) keep(ctx context.Context, node *demoNode) error {
	for {
		err := node.child.Wait()
		if ctx.Err() != nil {
			return nil
		}
		if node.child.ProcessState.ExitCode() > 0 {
			log, readErr := os.ReadFile(node.dir + ".log")
			tail := strings.TrimSpace(string(log[max(0, len(log)-demoLogTailBytes):]))
			return errors.Join(fmt.Errorf("the node at %s failed: %w\n%s", loopback(node.port), err, tail), readErr)
		}
		fmt.Printf("The node at %s is down. It starts again in %s.\n", loopback(node.port), c.RestartAfter)
		if !pause(ctx, c.RestartAfter) {
			return nil
		}
		if err := c.launch(ctx, node); err != nil {
			return err
		}
		fmt.Printf("The node at %s is back, as process %d.\n", loopback(node.port), node.child.Process.Pid)
	}
}

// pause waits, and reports whether ctx is still live.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

// awaitDemo waits until every node is healthy, and returns which one leads.
func awaitDemo(ctx context.Context, nodes []*demoNode) (leader int, err error) {
	ctx, cancel := context.WithTimeout(ctx, demoStartTimeout)
	defer cancel()
	for i, node := range nodes {
		for {
			report, err := readStatus(ctx, node.client)
			if err == nil && report.Health == healthy {
				if slices.ContainsFunc(report.Nodes, func(row memberRow) bool { return row.Self && row.Role == command.RoleLeader }) {
					leader = i
				}
				break
			}
			if err == nil {
				err = errors.New(report.Problem)
			}
			if !pause(ctx, demoPollInterval) {
				return 0, fmt.Errorf("the node at %s did not come up: %w", loopback(node.port), err)
			}
		}
	}
	return leader, nil
}

func (c *demoCommand) greet(pids []int, leader int) {
	text := "Three nodes are running.\n\n"
	for i, pid := range pids {
		text += fmt.Sprintf("  %s  process %d\n", loopback(c.Port+i), pid)
	}
	survivor := c.Port + (leader+1)%demoSize
	hint := "Start the demo with --traffic to see it busy."
	if c.Traffic {
		hint = "Made-up callers are keeping it busy."
	}
	fmt.Printf(`%s
The status page is at http://%s/
%s

In another terminal, ask for five calls an hour. The sixth reply starts with 1, a refusal:

  redis-cli -p %d -r 6 CL.THROTTLE user:1 4 5 3600

Kill the leader, and see that the limit holds:

  kill -9 %d
  redis-cli -p %d CL.THROTTLE user:1 4 5 3600
  %s status --addr %s

Ctrl-C stops the nodes and removes their data.
`, text, loopback(survivor+httpOffset), hint, c.Port, pids[leader], survivor, os.Args[0], loopback(survivor))
}
