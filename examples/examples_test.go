package examples

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/internal/testbed"
)

// languages give the command line that runs an example.
var languages = map[string]func(t *testing.T, example string) []string{
	"go": func(t *testing.T, example string) []string {
		binary := filepath.Join(t.TempDir(), example)
		if output, err := exec.Command("go", "build", "-o", binary, "./go/"+example).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return []string{binary}
	},
	"node": func(t *testing.T, example string) []string {
		if _, err := os.Stat("node/node_modules/redis"); err != nil {
			testbed.Missing(t, "node-redis is not installed: run npm ci --prefix examples/node")
		}
		return []string{testbed.Program(t, "node", "install Node.js 26 or later"), filepath.Join(testbed.Root(t), "examples/node", example+".js")}
	},
	"python": func(t *testing.T, example string) []string {
		python := testbed.Python(t, "redis", "install python3-redis")
		return []string{python, filepath.Join(testbed.Root(t), "examples/python", example+".py")}
	},
}

// inEachLanguage starts an example against a sluice of its own.
func inEachLanguage(t *testing.T, example string, check func(t *testing.T, program *testbed.Process)) {
	inEachLanguageVia(t, example, func(_ *testing.T, node *testbed.Node) string { return node.Addr }, check)
}

// inEachLanguageVia has the example call the address that route gives.
func inEachLanguageVia(t *testing.T, example string, route func(*testing.T, *testbed.Node) string, check func(*testing.T, *testbed.Process)) {
	if testing.Short() {
		t.Skip("drives other processes")
	}
	for name, commandLine := range languages {
		t.Run(name, func(t *testing.T) {
			args := commandLine(t, example)
			node := testbed.StartNode(t, "--memory")
			program := testbed.NewProcess(t, example, "env", append([]string{"PORT=0", "SLUICE_ADDR=" + route(t, node)}, args...)...)
			program.Launch()
			check(t, program)
		})
	}
}

func outputOf(t *testing.T, program *testbed.Process) string {
	t.Helper()
	if code := program.Wait(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	return program.Log()
}

func TestMiddlewareRefusesTheSixthRequest(t *testing.T) {
	inEachLanguage(t, "middleware", func(t *testing.T, program *testbed.Process) {
		var url string
		program.Await(func() error {
			if url = regexp.MustCompile(`(?m)^http://127\.0\.0\.1:\d+\n`).FindString(program.Log()); url == "" {
				return errors.New("it has not printed its address")
			}
			return nil
		})
		for request := 1; request <= 6; request++ {
			response, err := http.Get(strings.TrimSpace(url))
			testbed.Check(t, err)
			testbed.Check(t, response.Body.Close())
			header := response.Header
			var remaining, seconds int
			_, err = fmt.Sscanf(header.Get("RateLimit"), `"minute";r=%d;t=%d`, &remaining, &seconds)
			status, retry := http.StatusOK, ""
			if request == 6 {
				status, retry = http.StatusTooManyRequests, strconv.Itoa(seconds)
			}
			if err != nil || response.StatusCode != status || remaining != max(5-request, 0) || seconds < 1 || seconds > 60 ||
				header.Get("Retry-After") != retry || header.Get("RateLimit-Policy") != `"minute";q=5;w=60` {
				t.Fatalf("request %d got %s with %v", request, response.Status, header)
			}
		}
	})
}

func TestPacedCallsNeverGoEarly(t *testing.T) {
	inEachLanguage(t, "pace", func(t *testing.T, program *testbed.Process) {
		calls := regexp.MustCompile(`called at (\d+) ms`).FindAllStringSubmatch(outputOf(t, program), -1)
		if len(calls) != 6 {
			t.Fatalf("%d calls were made", len(calls))
		}
		for i, call := range calls {
			if ms, _ := strconv.Atoi(call[1]); ms < 100*i-5 { // Node's timers can fire a little early
				t.Errorf("call %d went at %d ms", i+1, ms)
			}
		}
	})
}

// slowerAfterACharge makes a refund take longer to arrive than its charge did.
func slowerAfterACharge(t *testing.T, node *testbed.Node) string {
	relay, back, watcher := testbed.StartRelay(t, node.Addr), testbed.Flow{Delay: 30 * time.Millisecond}, node.Dial()
	relay.Set(testbed.Flow{}, back)
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		for t.Context().Err() == nil && watcher.Do("DBSIZE").String() == "0" {
			time.Sleep(time.Millisecond)
		}
		relay.Set(testbed.Flow{Delay: 100 * time.Millisecond}, back)
	})
	return relay.Addr
}

func TestSettlingLeavesWhatWasReallyUsed(t *testing.T) {
	inEachLanguageVia(t, "settle", slowerAfterACharge, func(t *testing.T, program *testbed.Process) {
		const want = "reserved 4000, used 2500, 7500 left\nreserved 4000, used 5200, 2300 left\nrefused 4000, 2300 left\n"
		if got := outputOf(t, program); !strings.HasSuffix(got, want) {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
}
