package monitoring

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/testbed"
)

func TestHelpAndWrongFlags(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"", "serve", "demo", "status", "transfer", "remove", "backup", "restore", "recover"} {
		awaitExit(t, 0, "Example", strings.Fields(command+" --help")...)
		awaitExit(t, 0, "Usage: sluice "+command, strings.Fields("help "+command)...)
	}
	for line, want := range map[string]string{
		"serve --port 7000":                     "unknown flag --port",
		"serve --max-memory 1,5GB":              "is not a size",
		"serve --listen=":                       "is not an address",
		"status --addr=":                        "is not an address",
		"serve --advertise 0.0.0.0:7379":        "others cannot reach",
		"serve --peers 127.0.0.1:7379,:7380":    "others cannot reach",
		"serve --http-hosts https://site.test/": "is not a host name",
	} {
		awaitExit(t, 80, want, strings.Fields(line)...)
	}
	if output, code := testbed.Exec(t, "env", "SLUICE_ADDR=nowhere", testbed.Binary(t), "status"); code != 80 {
		t.Errorf("a wrong variable ended with %d, want 80: %s", code, output)
	}
	mistyped := filepath.Join(t.TempDir(), "mistyped")
	awaitExit(t, 1, "no such file", "recover", "--data-dir", mistyped)
	if _, err := os.Stat(mistyped); err == nil {
		t.Error("recover made the directory")
	}
}

func TestVariablesFromAFileWithCRLF(t *testing.T) {
	t.Parallel()
	node := testbed.NewNode(t)
	node.Password, node.Env = "sesame", []string{"SLUICE_PASSWORD=sesame\r", "SLUICE_LOG_FORMAT=json\r\n", "SLUICE_MAX_MEMORY="}
	node.Start()
	awaitExit(t, 0, "healthy", "status", "--addr", node.Addr, "--password", "sesame")
	awaitExit(t, 3, "speaks HTTP", "status", "--addr", node.HTTPAddr)

	output, code := testbed.Exec(t, "env", "SLUICE_PASSWORD=\r", testbed.Binary(t), "serve", "--memory", "--listen", "0.0.0.0:0")
	if code != 1 || !strings.Contains(output, "need a password") {
		t.Errorf("a password that was not filled in ended with %d: %s", code, output)
	}
}

func TestBackupAndRestoreShowProgress(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "backup")
	awaitExit(t, 0, "%)\n", "backup", file, "--addr", testbed.StartNode(t).Addr)
	awaitExit(t, 0, "%)\n", "restore", file, "--data-dir", t.TempDir())
}
