package monitoring

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"sluice/internal/testbed"
)

func TestPageNeedsPasswordAndExpectedHost(t *testing.T) {
	t.Parallel()
	node := testbed.StartNode(t, "--memory", "--password", "sé:same", "--advertise", "own.test:7379", "--http-hosts", "Limits.test, other.test:443")
	spend(node.Dial(), "secret-token", 6)
	for _, c := range []struct {
		host, password string
		want           int
	}{
		{node.HTTPAddr, "sé:same", http.StatusOK},
		{"localhost:1234", "sé:same", http.StatusOK},
		{"[::1]:1234", "sé:same", http.StatusOK},
		{"own.test", "sé:same", http.StatusOK},
		{"LIMITS.test.:80", "sé:same", http.StatusOK},
		{"other.test", "sé:same", http.StatusOK},
		{node.HTTPAddr, "", http.StatusUnauthorized},
		{node.HTTPAddr, "sé", http.StatusUnauthorized},
		{"stranger.test", "sé:same", http.StatusForbidden},
		{"localhost.stranger.test", "", http.StatusForbidden},
		{"127.0.0.1.stranger.test", "sé:same", http.StatusForbidden},
	} {
		for path, want := range map[string]int{
			"/": c.want, "/status.json": c.want, "/page.js": c.want,
			"/metrics": http.StatusOK, "/healthz": http.StatusOK, "/readyz": http.StatusOK, "/page/": http.StatusNotFound,
		} {
			got, body := get("http://"+node.HTTPAddr+path, func(r *http.Request) {
				if r.Host = c.host; c.password != "" {
					r.SetBasicAuth("anyone", c.password)
				}
			})
			if shown := strings.Contains(body, "secret-token"); got != want || shown != (path == "/status.json" && want == http.StatusOK) {
				t.Errorf("%s at %s with %q: %d, want %d; shows the key: %t", path, c.host, c.password, got, want, shown)
			}
		}
	}
	if got, _ := get("http://"+node.HTTPAddr+"/status.json", func(r *http.Request) { r.Method = http.MethodPost }); got != http.StatusMethodNotAllowed {
		t.Errorf("POST got %d", got)
	}
}

func TestHTTPAddress(t *testing.T) {
	t.Parallel()
	node := testbed.NewNode(t, "--memory")
	squatter, err := net.Listen("tcp", node.HTTPAddr)
	testbed.Check(t, err)
	defer func() { _ = squatter.Close() }()
	node.Start()
	if log := node.Log(); !strings.Contains(log, "going on without the status page") {
		t.Errorf("no warning that the default address is taken:\n%s", log)
	}
	for address, want := range map[string]string{node.HTTPAddr: "address already in use", "0.0.0.0:0": "--no-auth", "8379": "--http takes"} {
		awaitExit(t, 1, want, "serve", "--memory", "--listen", "127.0.0.1:0", "--http", address)
	}

	anyPort := testbed.NewProcess(t, "sluice", testbed.Binary(t), "serve", "--memory", "--listen", "127.0.0.1:0")
	anyPort.Launch()
	awaitPage(t, awaitLog(anyPort, `url=(\S+)`)[1]+"/readyz", http.StatusOK, "ok")

	off := testbed.StartNode(t, "--memory", "--http", "off")
	spend(off.Dial(), "ann", 6)
	awaitExit(t, 0, "healthy", "status", "--addr", off.Addr)
	if got, _ := get("http://" + off.HTTPAddr + "/healthz"); got != 0 {
		t.Errorf("a node with --http off answered %d", got)
	}
}

// awaitLog returns a pattern's first match in what a process prints, and its groups.
func awaitLog(process *testbed.Process, pattern string) (match []string) {
	process.Await(func() error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(process.Log()); match == nil {
			return fmt.Errorf("has not printed %s", pattern)
		}
		return nil
	})
	return match
}

func TestPageShowsTheBusiestOfManyPolicies(t *testing.T) {
	t.Parallel()
	node := testbed.StartNode(t, "--memory")
	client := node.Dial()
	for i := range 300 {
		client.Expect(fmt.Sprintf("CL.POLICY SET p%03d WINDOW %[1]d 1h", i), "OK")
	}
	client.Must("CL.CHECK", "p299", "ann")
	body := awaitPage(t, "http://"+node.HTTPAddr+"/status.json", http.StatusOK, `{"name":"p299","limits":"WINDOW 299 1h","recent":{"admitted":1}}`)
	if shown := strings.Count(body, `"name"`); shown != 100 || !strings.Contains(body, `"total":300`) {
		t.Errorf("shows %d policies, want 100 of 300:\n%s", shown, body)
	}
}

func TestStatusAndReadinessFollowTheCluster(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, 3, "--password", "sesame", "--log-format", "json", "--election-timeout", "500ms")
	node := cluster.Follower()
	status, site := []string{"status", "--addr", node.Addr, "--password", "sesame"}, "http://"+node.HTTPAddr
	spend(node.Dial(), "ann", 1)
	if table := awaitExit(t, 0, "Keys:     1\n", status...); strings.Count(table, "follower") != 2 || strings.Count(table, "leader") != 1 {
		t.Errorf("want a leader and two followers:\n%s", table)
	}
	awaitExit(t, 3, "needs a password", "status", "--addr", node.Addr)
	awaitPage(t, site+"/readyz", http.StatusOK, "ok")

	others := cluster.Others(node)
	others[0].Kill()
	var report struct {
		Health string
		Nodes  []struct {
			Address, Role string
			Self          bool
		}
	}
	testbed.Check(t, json.Unmarshal([]byte(awaitExit(t, 1, `"down"`, append(status, "--json")...)), &report))
	if report.Health != "degraded" || len(report.Nodes) != 3 {
		t.Errorf("with a node down: %+v", report)
	}
	for _, row := range report.Nodes {
		if (row.Role == "down") != (row.Address == others[0].Addr) || row.Self != (row.Address == node.Addr) {
			t.Errorf("wrong row: %+v", row)
		}
	}
	awaitExit(t, 0, "degraded", append(status, "--ready")...)

	others[1].Kill()
	awaitExit(t, 2, "majority", append(status, "--ready")...)
	awaitPage(t, site+"/readyz", http.StatusServiceUnavailable, "majority")
	awaitPage(t, site+"/healthz", http.StatusOK, "ok")
	node.Kill()
	awaitExit(t, 3, `"health": "unknown"`, append(status, "--json")...)
	for line := range strings.Lines(node.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
}
