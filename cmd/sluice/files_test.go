package main

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// savings are the ways in which editors and shells save the same text.
var savings = map[string]func(string) string{
	"clean":       func(text string) string { return text },
	"no line end": strings.TrimSpace,
	"blank lines": func(text string) string { return "\n" + text + " \n\n" },
	"BOM":         func(text string) string { return "\uFEFF" + text },
	"CRLF":        strings.NewReplacer("\n", "\r\n").Replace,
	"CR":          strings.NewReplacer("\n", "\r").Replace,
	"indented":    func(text string) string { return "  " + strings.ReplaceAll(text, "\n", " \n  ") },
}

func fileOf(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func pemOf(kind string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(strings.Repeat(kind, 10))}))
}

func TestFilesReadTheSameHoweverSaved(t *testing.T) {
	first, second := pemOf("CERTIFICATE"), pemOf("PRIVATE KEY")
	for name, save := range savings {
		if got, err := readSecret("password", "", fileOf(t, save("open sésame\n"))); got != "open sésame" {
			t.Errorf("%s: the password is %q (%v)", name, got, err)
		}
		if got, err := readPEM("tls-cert", fileOf(t, save(first)+save(second))); string(got) != first+second {
			t.Errorf("%s: two joined files give %q (%v)", name, got, err)
		}
	}
	powerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("sésame\r\n")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := readSecret("password", "", fileOf(t, powerShell)); got != "sésame" {
		t.Errorf("UTF-16: the password is %q (%v)", got, err)
	}
}

func TestDoubtfulFilesAreRefused(t *testing.T) {
	for _, text := range []string{"", "\uFEFF\r\n", "one\ntwo\n", "s\xe9same", "s\x00e\x00"} {
		if got, err := readSecret("password", "", fileOf(t, text)); err == nil || !strings.Contains(err.Error(), "one line of UTF-8") {
			t.Errorf("%q gives the password %q (%v)", text, got, err)
		}
	}
	whole := pemOf("CERTIFICATE")
	for text, want := range map[string]string{
		"\x30\x82\x01":                      "is not PEM",
		whole + whole[:60]:                  "block 2",
		whole[:60] + whole:                  "block 1",
		pemOf("ENCRYPTED PRIVATE KEY"):      "passphrase",
		strings.Repeat("a", maxTextBytes+1): "over 4 MiB",
	} {
		if _, err := readPEM("tls-ca", fileOf(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
}
