package testbed

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Flavor is a version of Redis or Valkey.
type Flavor struct {
	// Name is as in "redis-8.8".
	Name string

	variable, program, version, source string
}

// The servers that sluice is tested with.
var (
	Redis88 = Flavor{"redis-8.8", "SLUICE_TEST_REDIS", "redis-server", "v=8.8.", "conda-forge's redis-server=8.8.0"}
	Redis70 = Flavor{"redis-7.0", "SLUICE_TEST_REDIS7", "redis-server", "v=7.0.", "Debian 12's redis-server"}
	Valkey  = Flavor{"valkey", "SLUICE_TEST_VALKEY", "valkey-server", "v=", "conda-forge's valkey-server"}
)

// Server returns the path of the server: from the flavor's variable, or else from PATH.
func (f Flavor) Server(t T) string {
	t.Helper()
	how := "install " + f.source + " and set " + f.variable + " to its " + f.program
	path := Program(t, cmp.Or(os.Getenv(f.variable), f.program), how)
	if version, err := exec.Command(path, "--version").Output(); err != nil || !strings.Contains(string(version), f.version) {
		Missing(t, "%s is not %s: %s", path, f.Name, how)
	}
	return path
}

// Tool returns the path of a program installed beside the server, such as redis-cli.
func (f Flavor) Tool(t T, name string) string {
	t.Helper()
	return Program(t, filepath.Join(filepath.Dir(f.Server(t)), name), "install "+f.source)
}

// Redis is a real Redis or Valkey server.
type Redis struct {
	*Process
	Addr, Dir string
}

// NewRedis prepares a server that keeps nothing on disk, unless args say otherwise.
func NewRedis(t T, flavor Flavor, args ...string) *Redis {
	t.Helper()
	path := flavor.Server(t)
	r := &Redis{Addr: FreeAddr(t), Dir: t.TempDir()}
	base := []string{"--bind", "127.0.0.1", "--port", Port(r.Addr), "--dir", r.Dir, "--save", "", "--repl-diskless-sync-delay", "0"}
	r.Process = NewProcess(t, flavor.Name+" at "+r.Addr, path, append(base, args...)...)
	return r
}

// StartRedis is NewRedis and Start.
func StartRedis(t T, flavor Flavor, args ...string) *Redis {
	t.Helper()
	r := NewRedis(t, flavor, args...)
	r.Start()
	return r
}

// Start starts the server, and waits until it listens.
func (r *Redis) Start() {
	r.t.Helper()
	r.Launch()
	r.AwaitListening(r.Addr)
}

// Dial connects to the server.
func (r *Redis) Dial() *Client {
	r.t.Helper()
	return Dial(r.t, r.Addr)
}
