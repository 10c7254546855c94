package main

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
)

const progressInterval = time.Second

// progress counts the bytes written to it, and reports them on standard error: at the start, and
// then each second.
type progress struct {
	verb        string
	done, total int64
	reported    time.Time
}

func (p *progress) Write(data []byte) (int, error) {
	p.done += int64(len(data))
	if time.Since(p.reported) >= progressInterval {
		p.reported = time.Now()
		fmt.Fprintf(os.Stderr, "%s %s of %s (%d%%)\n", p.verb, p.size(), humanize.Bytes(uint64(p.total)), 100*p.done/max(1, p.total))
	}
	return len(data), nil
}

func (p *progress) size() string { return humanize.Bytes(uint64(p.done)) }
