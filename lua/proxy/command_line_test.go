package proxy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/testbed"
	"sluice/lua"
)

func TestCommandLine(t *testing.T) {
	if testing.Short() {
		t.Skip("drives only other processes")
	}
	redis := testbed.StartRedis(t, testbed.Redis88, "--requirepass", "right-secret")
	wrong := testbed.NewNode(t, "--redis", "redis://:wrong-secret@"+redis.Addr)
	wrong.Launch()
	if code, log := wrong.Wait(), wrong.Log(); code == 0 || !strings.Contains(log, "WRONGPASS") || strings.Contains(log, "-secret") {
		t.Errorf("with a wrong password: exit code %d, and %q", code, log)
	}

	misplaced := testbed.NewProcess(t, "misplaced", testbed.Binary(t), "serve", "--listen", testbed.FreeAddr(t), "--redis-file", "redis://:right-secret@"+redis.Addr)
	misplaced.Launch()
	if code, log := misplaced.Wait(), misplaced.Log(); code == 0 || !strings.Contains(log, "name of a file") || strings.Contains(log, "-secret") {
		t.Errorf("with a URL for a file: exit code %d, and %q", code, log)
	}

	redis.Kill()
	file, addr := filepath.Join(t.TempDir(), "url"), testbed.FreeAddr(t)
	testbed.Check(t, os.WriteFile(file, []byte("redis://:right-secret@"+redis.Addr+"\n"), 0o600))
	node := testbed.NewProcess(t, "proxy", testbed.Binary(t), "serve", "--listen", addr, "--redis-file", file, "--on-redis-error", "refuse", "--redis-timeout", "10s")
	node.Launch()
	node.AwaitListening(addr)
	client := testbed.Dial(t, addr)
	client.Expect("CL.BUCKET k 9 1 1d", "[1 9 0 1000 -1 0]")
	redis.Start()
	client.Expect("CL.BUCKET k 9 1 1d", "[0 9 8 ...")
	if node.Term(); strings.Contains(node.Log(), "-secret") {
		t.Errorf("the log has the password: %s", node.Log())
	}

	if printed, code := testbed.Exec(t, testbed.Binary(t), "script"); code != 0 || printed != lua.Script() {
		t.Errorf("sluice script: exit code %d, and %d bytes that are not the script", code, len(printed))
	}
}
