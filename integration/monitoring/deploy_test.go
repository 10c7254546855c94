package monitoring

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"sluice/internal/testbed"
)

// host is a name, and the variables and words that start its node.
type host struct {
	name      string
	env, args []string
}

// expectHostsFormACluster runs command lines as they are, each in a network namespace of its own.
func expectHostsFormACluster(t *testing.T, hosts []host) {
	if len(hosts) != 3 {
		t.Fatalf("found %d nodes, want 3", len(hosts))
	}
	unshare := testbed.Program(t, "unshare", "use Linux with util-linux")
	testbed.Program(t, "ip", "apt-get install iproute2")
	testbed.Program(t, "curl", "apt-get install curl")
	args := []string{"--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if output, code := testbed.Exec(t, unshare, append(args, "ip", "link", "add", "type", "veth")...); code != 0 {
		testbed.Missing(t, "user and network namespaces are needed: run as root, or allow them with sysctl: %s", output)
	}
	script, err := filepath.Abs("testdata/hosts.sh")
	testbed.Check(t, err)
	args = append(args, "env", "PATH="+filepath.Dir(testbed.Binary(t))+":"+os.Getenv("PATH"), "sh", script)
	for _, h := range hosts {
		args = append(args, h.name, "env "+strings.Join(h.env, " ")+" sluice "+strings.Join(h.args, " "))
	}
	output := mustRun(t, unshare, args...)
	for _, h := range hosts {
		if !regexp.MustCompile(`\n` + regexp.QuoteMeta(h.name) + `:7379 +(leader|follower)`).MatchString(output) {
			t.Errorf("%s is not a member:\n%s", h.name, output)
		}
	}
}

func imageEnv(t *testing.T) []string {
	return strings.Fields(regexp.MustCompile(`\nENV (.*)`).FindStringSubmatch(readFile(t, deployed(t, "Dockerfile")))[1])
}

func TestComposeFile(t *testing.T) {
	t.Parallel()
	compose := testbed.Program(t, "docker-compose", "install conda-forge's docker-compose")
	resolved := mustRun(t, "env", "SLUICE_PASSWORD=sesame", "SLUICE_CLUSTER_SECRET=hush", compose, "-f", deployed(t, "compose.yaml"), "config")
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
		}
	}
	testbed.Check(t, yaml.Unmarshal([]byte(resolved), &project))
	var hosts []host
	for name, service := range project.Services {
		h := host{name: name, env: imageEnv(t), args: service.Command}
		for variable, value := range service.Environment {
			h.env = append(h.env, variable+"="+value)
		}
		hosts = append(hosts, h)
	}
	expectHostsFormACluster(t, hosts)
}

type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		PublishNotReadyAddresses bool   `yaml:"publishNotReadyAddresses"`
		PodManagementPolicy      string `yaml:"podManagementPolicy"`
		ServiceName              string `yaml:"serviceName"`
		Replicas                 int
		Template                 struct {
			Spec struct {
				Containers []struct {
					Args []string
					Env  []struct{ Name, Value string }
				}
			}
		}
	}
}

func TestKubernetesManifests(t *testing.T) {
	t.Parallel()
	manifests := map[string]manifest{}
	for decoder := yaml.NewDecoder(strings.NewReader(readFile(t, deployed(t, "kubernetes.yaml")))); ; {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			break
		}
		testbed.Check(t, err)
		manifests[m.Kind+"/"+m.Metadata.Name] = m
	}
	set := manifests["StatefulSet/sluice"].Spec
	if set.PodManagementPolicy != "Parallel" || !manifests["Service/"+set.ServiceName].Spec.PublishNotReadyAddresses {
		t.Fatal("the pods cannot found a cluster unless all start, and resolve, before any is ready")
	}
	var hosts []host
	for ordinal := range set.Replicas {
		pod, container := fmt.Sprintf("sluice-%d", ordinal), set.Template.Spec.Containers[0]
		h := host{name: pod + "." + set.ServiceName + ".limits.svc", env: imageEnv(t)}
		for _, variable := range container.Env {
			h.env = append(h.env, variable.Name+"="+variable.Value)
		}
		for _, arg := range container.Args {
			h.args = append(h.args, strings.NewReplacer("$(POD)", pod, "$(NAMESPACE)", "limits").Replace(arg))
		}
		hosts = append(hosts, h)
	}
	expectHostsFormACluster(t, hosts)
}

func TestSystemdUnit(t *testing.T) {
	t.Parallel()
	analyze, unit := testbed.Program(t, "systemd-analyze", "apt-get install systemd"), readFile(t, deployed(t, "sluice.service"))
	installed := writeFile(t, "sluice.service", strings.ReplaceAll(unit, "/usr/local/bin/sluice", testbed.Binary(t)))
	if output := mustRun(t, analyze, "verify", installed); strings.Contains(output, "sluice.service") {
		t.Errorf("systemd-analyze: %s", output)
	}
	args := strings.Fields(regexp.MustCompile(`\nExecStart=\S+(.*)`).FindStringSubmatch(unit)[1])
	env := regexp.MustCompile(`(?m)^SLUICE_.*`).FindAllString(readFile(t, deployed(t, "sluice.env")), -1)
	var hosts []host
	for _, name := range []string{"sluice-1", "sluice-2", "sluice-3"} {
		edits := []string{"SLUICE_ADVERTISE=" + name + ":7379", "SLUICE_PASSWORD=sesame", "SLUICE_CLUSTER_SECRET=hush"}
		hosts = append(hosts, host{name: name, env: append(env[:len(env):len(env)], edits...), args: args})
	}
	expectHostsFormACluster(t, hosts)
}
