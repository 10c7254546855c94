package testbed

import (
	"context"
	"os"
	"os/exec"
)

// Python finds an interpreter that can import a module: SLUICE_TEST_PYTHON, or else python3.
// Without one the test is skipped, saying how to get the module.
func Python(t T, module, howToGet string) string {
	t.Helper()
	// Debian's packages are seen only by Debian's Python, which need not be first on PATH.
	for _, python := range []string{os.Getenv("SLUICE_TEST_PYTHON"), "python3", "/usr/bin/python3"} {
		if exec.CommandContext(context.Background(), python, "-c", "import "+module).Run() == nil {
			return python
		}
	}
	Missing(t, "no Python has the module %s: install %s, or set SLUICE_TEST_PYTHON", module, howToGet)
	return ""
}
