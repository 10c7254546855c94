// Command release builds static archives of sluice, and their checksums. Run it at the top of the
// repository:
//
//	go run ./deploy/release --version v1.2.3
package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// shipped are the files that go beside the binary.
var shipped = []string{"LICENSE", "*.md", "docs/*.*", "deploy/*.yaml", "deploy/sluice.*"}

var validVersion = regexp.MustCompile(`^\w[\w.+-]*$`)

type release struct {
	Version string   `help:"Version to stamp and to name the archives by (default: git describe)."`
	Out     string   `default:"dist" help:"Directory for the archives and SHA256SUMS."`
	Targets []string `default:"linux/amd64,linux/arm64,darwin/amd64,darwin/arm64" enum:"linux/amd64,linux/arm64,darwin/amd64,darwin/arm64" help:"Systems to build for."`
}

func main() {
	parsed := kong.Parse(&release{}, kong.Description("Build release archives of sluice."))
	parsed.FatalIfErrorf(parsed.Run())
}

func (r *release) Run() (err error) {
	if _, err := os.Stat("cmd/sluice"); err != nil {
		return fmt.Errorf("run this at the top of the repository: %w", err)
	}
	if r.Version == "" {
		if r.Version, err = output(nil, "git", "describe", "--tags", "--always", "--dirty"); err != nil {
			return fmt.Errorf("give --version: %w", err)
		}
	}
	if !validVersion.MatchString(r.Version) {
		return fmt.Errorf("%q is not a version such as v1.2.3", r.Version)
	}
	if err := os.MkdirAll(r.Out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range r.Targets {
		system, architecture, _ := strings.Cut(target, "/")
		name := strings.Join([]string{"sluice", r.Version, system, architecture}, "-")
		files, err := r.build([]string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + architecture})
		if err != nil {
			return err
		}
		archive, err := pack(name, files)
		if err != nil {
			return err
		}
		path := filepath.Join(r.Out, name+".tar.gz")
		if err := os.WriteFile(path, archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), filepath.Base(path))
		fmt.Println(path)
	}
	return os.WriteFile(filepath.Join(r.Out, "SHA256SUMS"), sums, 0o644)
}

// build returns the contents of one target's archive.
func (r *release) build(env []string) ([]file, error) {
	scratch, err := os.MkdirTemp("", "sluice-release-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	path := filepath.Join(scratch, "sluice")
	if _, err := output(env, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w -X main.releaseVersion="+r.Version, "-o", path, "./cmd/sluice"); err != nil {
		return nil, err
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	notices, err := licences(env)
	if err != nil {
		return nil, err
	}
	files := []file{{"sluice", 0o755, binary}, {"THIRD_PARTY_LICENSES", 0o644, notices}}
	for _, pattern := range shipped {
		matches, err := readAll(".", pattern)
		if err != nil {
			return nil, err
		}
		files = append(files, matches...)
	}
	return files, nil
}

// licences gathers the terms of the modules that are linked in, which must travel with a binary.
func licences(env []string) (text []byte, err error) {
	listed, err := output(env, "go", "list", "-buildvcs=false", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}", "./cmd/sluice")
	if err != nil {
		return nil, err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(listed, "\n"))) {
		module, dir, _ := strings.Cut(line, " ")
		for _, pattern := range []string{"LICEN[CS]E*", "COPYING*", "NOTICE*"} {
			terms, err := readAll(dir, pattern)
			if err != nil {
				return nil, err
			}
			for _, term := range terms {
				text = fmt.Appendf(text, "==== %s: %s\n\n%s\n", module, term.name, term.data)
			}
		}
	}
	return text, nil
}

func output(env []string, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return strings.TrimSpace(string(text)), nil
}
