package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextBytes is far above any system's bundle of authorities.
const maxTextBytes = 4 << 20

// readText returns the lines of a flag's file, without what editors put around them: byte order
// marks, carriage returns and spaces.
func readText(flag, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxTextBytes+1))
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	if len(data) > maxTextBytes {
		return "", fmt.Errorf("--%s: %s is over %d MiB", flag, path, maxTextBytes>>20)
	}
	// Files that were joined have a mark at each seam.
	lines := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\r' || r == '\n' || r == '\uFEFF' })
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.TrimSpace(strings.Join(lines, "\n")), nil
}

// readSecret returns text, or else the one line of a file.
func readSecret(flag, text, path string) (string, error) {
	if path == "" {
		return text, nil
	}
	if text != "" {
		return "", fmt.Errorf("give --%s or --%[1]s-file, not both", flag)
	}
	text, err := readText(flag+"-file", path)
	if err != nil {
		return "", err
	}
	if text == "" || strings.ContainsAny(text, "\n\x00") || !utf8.ValidString(text) {
		return "", fmt.Errorf("--%s-file: %s must hold one line of UTF-8 text", flag, path)
	}
	return text, nil
}

// readPEM refuses a damaged block. Go would pass over it, and leave a chain or a bundle one short.
func readPEM(flag, path string) ([]byte, error) {
	text, err := readText(flag, path)
	if err != nil {
		return nil, err
	}
	const begin = "-----BEGIN "
	blocks := strings.Split(text, begin)[1:]
	if len(blocks) == 0 {
		return nil, fmt.Errorf("--%s: %s is not PEM: it has no -----BEGIN line", flag, path)
	}
	var whole []byte
	for i, written := range blocks {
		block, _ := pem.Decode([]byte(begin + written))
		if block == nil {
			return nil, fmt.Errorf("--%s: PEM block %d of %s is damaged or cut short", flag, i+1, path)
		}
		if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
			return nil, fmt.Errorf("--%s: %s needs a passphrase; decrypt it with openssl pkey", flag, path)
		}
		whole = append(whole, pem.EncodeToMemory(block)...)
	}
	return whole, nil
}
