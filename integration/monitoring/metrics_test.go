package monitoring

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/internal/testbed"
)

const getPrometheus = "apt-get install prometheus"

func deployed(t *testing.T, name string) string {
	return filepath.Join(testbed.Root(t), "deploy", name)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	testbed.Check(t, err)
	return string(text)
}

func writeFile(t *testing.T, name, text string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	testbed.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// lintedMetrics returns a node's metrics, once promtool has accepted them and the manual has each.
func lintedMetrics(t *testing.T, node *testbed.Node) string {
	t.Helper()
	text := awaitPage(t, "http://"+node.HTTPAddr+"/metrics", http.StatusOK, "sluice_ready")
	lint := exec.Command(testbed.Program(t, "promtool", getPrometheus), "check", "metrics")
	lint.Stdin = strings.NewReader(text)
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
	manual := readFile(t, filepath.Join(testbed.Root(t), "docs", "monitoring.md"))
	for _, match := range regexp.MustCompile(`# TYPE (sluice_\w+)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(manual, "`"+match[1]) {
			t.Errorf("docs/monitoring.md lacks %s", match[1])
		}
	}
	return text
}

func TestPrometheusScrapesACluster(t *testing.T) {
	t.Parallel()
	cluster := testbed.StartCluster(t, 3, "--password", "sesame", "--election-timeout", "1s")
	var targets []string
	for _, node := range cluster.Nodes {
		targets = append(targets, node.HTTPAddr)
	}
	config := fmt.Sprintf("global: {scrape_interval: 200ms}\nrule_files: [%q]\nscrape_configs: [{job_name: sluice, static_configs: [{targets: [%s]}]}]\n",
		deployed(t, "alerts.yaml"), `"`+strings.Join(targets, `","`)+`"`)
	address := testbed.FreeAddr(t)
	testbed.NewProcess(t, "prometheus", testbed.Program(t, "prometheus", getPrometheus),
		"--config.file", writeFile(t, "prometheus.yaml", config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address).Launch()

	cluster.Follower().Dial().Expect("CL.POLICY SET trial SHADOW WINDOW 1 1h", "OK")
	for _, node := range cluster.Nodes { // through each node, under a new leader each time
		client := node.Dial()
		spend(client, "secret-token", 10)
		client.Must("CL.CHECK", "trial", "secret-token")
		client.Must("CL.THROTTLE", "secret-token", "4", "5", "3600", "0")
		client.Must("EVAL", "return redis.call('CL.WINDOW', 'scripted', 100, '1h')", "0")
		client.Do("EVAL", "error('no')", "0")
		mustRun(t, testbed.Binary(t), "transfer", "--addr", node.Addr, "--password", "sesame")
	}
	for query, want := range map[string]int{
		`sum(sluice_decisions_total{limiter="throttle",result="admitted"})`:          5,
		`sum(sluice_decisions_total{limiter="throttle",result="refused"})`:           25,
		`sum(sluice_decisions_total{limiter="window",result="admitted"})`:            3,
		`sum(sluice_decisions_total{limiter="check",result="admitted"})`:             3,
		`sum(sluice_decisions_total)`:                                                36,
		`sum(sluice_policy_decisions_total{policy="trial",result="shadow_refused"})`: 2,
		`sum(sluice_script_errors_total)`:                                            3,
		`sum(sluice_leader)`:                                                         1,
		`sum(sluice_member_up)`:                                                      9,
		`sum(sluice_keys)`:                                                           9,
		`count(sluice_follower_lag_entries == 0)`:                                    2,
		`max(sluice_leader_changes_total) > bool 2`:                                  1,
		`sum(sluice_commit_duration_seconds_count) > bool 5`:                         1,
	} {
		awaitPage(t, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query), http.StatusOK, fmt.Sprintf(`,"%d"]`, want))
	}

	var all string
	for _, node := range cluster.Nodes {
		all += lintedMetrics(t, node)
	}
	if strings.Contains(all, "secret-token") {
		t.Error("a key is in the metrics")
	}
	for _, name := range regexp.MustCompile(`sluice_\w+`).FindAllString(readFile(t, deployed(t, "alerts.yaml")), -1) {
		if name != "sluice_redis_errors_total" && !strings.Contains(all, "\n"+name) {
			t.Errorf("an alert reads %s, which no node has", name)
		}
	}
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool := testbed.Program(t, "promtool", getPrometheus)
	cases, err := filepath.Abs("testdata/alerts_test.yaml")
	testbed.Check(t, err)
	mustRun(t, promtool, "check", "rules", deployed(t, "alerts.yaml"))
	mustRun(t, promtool, "test", "rules", cases)
}

func TestProxyIsObserved(t *testing.T) {
	t.Parallel()
	redis := testbed.StartRedis(t, testbed.Redis88)
	node := testbed.StartNode(t, "--redis", "redis://"+redis.Addr, "--redis-timeout", "2s")
	client, site := node.Dial(), "http://"+node.HTTPAddr
	client.Expect("CL.POLICY SET api WINDOW 1 1h", "OK")
	spend(client, "ann", 7)
	awaitPage(t, site+"/status.json", http.StatusOK, `{"key":"ann","limiter":"throttle","count":2}`)
	awaitPage(t, site+"/status.json", http.StatusOK, `"name":"api","limits":"WINDOW 1 1h"`)
	awaitPage(t, site+"/metrics", http.StatusOK, `sluice_decisions_total{limiter="throttle",result="refused"} 2`)
	awaitExit(t, 0, "proxy", "status", "--addr", node.Addr)

	redis.Kill()
	client.Do("CL.THROTTLE", "ann", "4", "5", "3600")
	awaitPage(t, site+"/readyz", http.StatusServiceUnavailable, "Redis")
	awaitPage(t, site+"/healthz", http.StatusOK, "ok")
	awaitExit(t, 2, "Redis", "status", "--addr", node.Addr)
	if text := lintedMetrics(t, node); !regexp.MustCompile(`\nsluice_redis_errors_total [1-9]`).MatchString(text) {
		t.Error("the failed call was not counted")
	}
	redis.Start()
	awaitPage(t, site+"/readyz", http.StatusOK, "ok")
}
