package testbed

import (
	"crypto/tls"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Node is a process of sluice serve.
type Node struct {
	*Process
	// Addr is for clients and peers, and HTTPAddr is where the pages are by default.
	Addr, HTTPAddr string
	// Dir is the data directory.
	Dir string
	// Password and TLS are how the testbed connects. A --password flag sets the first.
	Password string
	TLS      *tls.Config
}

// NewNode prepares a node with an address, a data directory unless it needs none, and these flags.
func NewNode(t T, flags ...string) *Node {
	t.Helper()
	return Build{}.NewNode(t, flags...)
}

// NewNode prepares a node of this build.
func (b Build) NewNode(t T, flags ...string) *Node {
	t.Helper()
	n := &Node{Addr: FreeAddr(t), Dir: filepath.Join(t.TempDir(), "data")}
	port, _ := strconv.Atoi(Port(n.Addr))
	n.HTTPAddr = loopback(port + HTTPOffset)
	args := []string{"serve", "--listen", n.Addr}
	if !slices.Contains(flags, "--memory") && !slices.Contains(flags, "--redis") {
		args = append(args, "--data-dir", n.Dir)
	}
	if at := slices.Index(flags, "--password"); at >= 0 {
		n.Password = flags[at+1]
	}
	n.Process = NewProcess(t, "sluice at "+n.Addr, b.Binary(t), append(args, flags...)...)
	return n
}

// StartNode starts one node: a durable one, unless flags has --memory or --redis.
func StartNode(t T, flags ...string) *Node {
	t.Helper()
	n := NewNode(t, flags...)
	n.Start()
	return n
}

// Start starts the node and waits until it serves commands that read state.
func (n *Node) Start() {
	n.t.Helper()
	n.Launch()
	n.AwaitReady()
}

// Restart is Kill and Start.
func (n *Node) Restart() {
	n.t.Helper()
	n.Kill()
	n.Start()
}

// Wipe kills the node and removes its data directory.
func (n *Node) Wipe() {
	n.t.Helper()
	n.Kill()
	Check(n.t, os.RemoveAll(n.Dir))
}

// SetFlag gives a flag a value from the next start on. An empty value removes the flag.
func (n *Node) SetFlag(name, value string) {
	if at := slices.Index(n.Args, name); at >= 0 {
		n.Args = slices.Delete(n.Args, at, at+2)
	}
	if value != "" {
		n.Args = append(n.Args, name, value)
	}
}

// AwaitReady waits until the node serves commands that read state.
func (n *Node) AwaitReady() {
	n.t.Helper()
	n.Await(func() error {
		_, err := n.Ask(5*time.Second, "EXISTS", "testbed:ready")
		return err
	})
}

// Connect opens a connection that the caller must close.
func (n *Node) Connect(timeout time.Duration) (*Conn, error) {
	conn, err := Connect(n.Addr, timeout)
	if err != nil {
		return nil, err
	}
	if n.TLS != nil {
		conn = NewConn(tls.Client(conn.Conn, n.TLS), timeout)
	}
	if n.Password != "" {
		if _, err := conn.Call("AUTH", n.Password); err != nil {
			_ = conn.Close()
			return nil, err
		}
	}
	return conn, nil
}

// Ask sends one command on a connection of its own. An error reply is an error.
func (n *Node) Ask(timeout time.Duration, args ...string) (Reply, error) {
	conn, err := n.Connect(timeout)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = conn.Close() }()
	return conn.Call(args...)
}

// Dial connects to the node until the test ends.
func (n *Node) Dial() *Client {
	n.t.Helper()
	conn, err := n.Connect(Patience)
	Check(n.t, err)
	return newClient(n.t, conn)
}

// Leads reports whether the node answers, and takes itself for the leader.
func (n *Node) Leads() bool {
	if !n.Running() {
		return false
	}
	role, err := n.Ask(300*time.Millisecond, "ROLE")
	return err == nil && len(role.Items) > 0 && role.Items[0].Text == "master"
}

// Stat reads a number from INFO, or returns -1 if the node does not give it.
func (n *Node) Stat(field string) int {
	info, _ := n.Ask(5*time.Second, "INFO")
	text, _, _ := strings.Cut(strings.TrimPrefix(infoField(info, field), "keys="), ",")
	value, err := strconv.Atoi(text)
	if err != nil {
		return -1
	}
	return value
}

// Keys is how many keys the node holds in database 0, with expired ones that it has not reclaimed.
func (n *Node) Keys() int { return max(0, n.Stat("db0")) }

// Snapshot names the node's latest whole snapshot, or is empty.
func (n *Node) Snapshot() string {
	names, _ := filepath.Glob(filepath.Join(n.Dir, "snapshots", "*[0-9]")) // the pattern is sound
	if len(names) == 0 {
		return ""
	}
	return names[len(names)-1]
}

// DiskBytes is the size of the data directory.
func (n *Node) DiskBytes() (total int) {
	_ = filepath.Walk(n.Dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // files come and go
			total += int(info.Size())
		}
		return nil
	})
	return total
}
