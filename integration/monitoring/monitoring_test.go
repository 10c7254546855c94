// Package monitoring tests what operators use, with real processes: the status page, metrics, the
// status and demo commands, release archives and the files in deploy/.
package monitoring

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/testbed"
)

func TestMain(m *testing.M) {
	flag.Parse()
	if !testing.Short() { // these tests only drive other processes
		os.Exit(m.Run())
	}
}

var web = &http.Client{Timeout: testbed.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// get returns status 0 and the error if nothing answers.
func get(url string, edits ...func(*http.Request)) (status int, body string) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, err.Error()
	}
	for _, edit := range edits {
		edit(request)
	}
	response, err := web.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func awaitPage(t *testing.T, url string, status int, want string) (body string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		var got int
		if got, body = get(url); got != status || !strings.Contains(body, want) {
			return fmt.Errorf("%s answered %d, want %d with %q:\n%.2000s", url, got, status, want, body)
		}
		return nil
	})
	return body
}

// awaitExit runs sluice until it ends with a code and prints some text.
func awaitExit(t *testing.T, code int, want string, args ...string) (output string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		var got int
		if output, got = testbed.Exec(t, testbed.Binary(t), args...); got != code || !strings.Contains(output, want) {
			return fmt.Errorf("sluice %v ended with %d, want %d and %q:\n%s", args, got, code, want, output)
		}
		return nil
	})
	return output
}

func mustRun(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, code := testbed.Exec(t, program, args...)
	if code != 0 {
		t.Fatalf("%s %v ended with %d:\n%s", program, args, code, output)
	}
	return output
}

// spend makes calls under a limit of five an hour.
func spend(client *testbed.Client, key string, calls int) {
	for range calls {
		client.Must("CL.THROTTLE", key, "4", "5", "3600")
	}
}

func portOf(t *testing.T, address string) int {
	t.Helper()
	port, err := strconv.Atoi(testbed.Port(address))
	testbed.Check(t, err)
	return port
}

// mustBuild runs a step in a directory, for as long as a cold compiler needs.
func mustBuild(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	step := exec.CommandContext(t.Context(), program, args...)
	step.Dir = dir
	if output, err := step.CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
}
