package monitoring

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"

	"sluice/internal/testbed"
)

// browser is one tab of headless Chromium, driven through the DevTools pipe: JSON messages that end in NUL.
type browser struct {
	t        *testing.T
	to, from *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	// complaints are uncaught exceptions and breaches of the content policy.
	complaints []string
}

type params map[string]any

func startBrowser(t *testing.T) *browser {
	t.Helper()
	program := testbed.Program(t, "chromium", "apt-get install chromium")
	commands, to, err := os.Pipe()
	testbed.Check(t, err)
	from, replies, err := os.Pipe()
	testbed.Check(t, err)
	profile, err := os.MkdirTemp("", "chromium")
	testbed.Check(t, err)
	chromium := exec.Command(program, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--remote-debugging-pipe", "--user-data-dir="+profile, "--disable-background-networking", "--disable-component-update",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	chromium.ExtraFiles, chromium.SysProcAttr = []*os.File{commands, replies}, &syscall.SysProcAttr{Setpgid: true}
	testbed.Check(t, chromium.Start())
	_, _ = commands.Close(), replies.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-chromium.Process.Pid, syscall.SIGKILL)
		_, _, _ = chromium.Wait(), to.Close(), from.Close()
		testbed.Eventually(t, func() error { return os.RemoveAll(profile) })
	})

	b := &browser{t: t, to: to, from: from, replies: bufio.NewReader(from)}
	target := b.call("Target.createTarget", params{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", params{"targetId": target, "flatten": true}).SessionID
	b.call("Runtime.enable", params{})
	b.call("Log.enable", params{})
	return b
}

type result struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
}

func (b *browser) call(method string, arguments params) result {
	b.t.Helper()
	b.lastID++
	request := params{"id": b.lastID, "method": method, "params": arguments}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	encoded, err := json.Marshal(request)
	testbed.Check(b.t, err)
	_, err = b.to.Write(append(encoded, 0))
	testbed.Check(b.t, err)
	testbed.Check(b.t, b.from.SetReadDeadline(time.Now().Add(testbed.Patience)))
	for {
		encoded, err := b.replies.ReadBytes(0)
		testbed.Check(b.t, err)
		var message struct {
			ID     int
			Method string
			Params struct{ Entry struct{ Source string } }
			Error  *struct{ Message string }
			Result result
		}
		testbed.Check(b.t, json.Unmarshal(encoded[:len(encoded)-1], &message))
		switch {
		case message.Method == "Runtime.exceptionThrown" || message.Params.Entry.Source == "security":
			b.complaints = append(b.complaints, string(encoded))
		case message.Error != nil:
			b.t.Fatalf("%s: %s", method, message.Error.Message)
		case message.ID == b.lastID:
			return message.Result
		}
	}
}

func (b *browser) open(url string) { b.call("Page.navigate", params{"url": url}) }

func (b *browser) emulate(width, height int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
}

func (b *browser) evaluate(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", params{"expression": "String(" + expression + ")"}).Result.Value
}

// await waits until the text that an element shows matches a pattern.
func (b *browser) await(selector, pattern string) {
	b.t.Helper()
	testbed.Eventually(b.t, func() error { return b.shows(selector, pattern) })
}

func (b *browser) shows(selector, pattern string) error {
	text := b.evaluate(fmt.Sprintf("document.querySelector(%q)?.innerText", selector))
	if !regexp.MustCompile(pattern).MatchString(text) {
		return fmt.Errorf("%s shows %q, want %s", selector, text, pattern)
	}
	return nil
}
