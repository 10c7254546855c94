package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// Raft repeats an error at every retry.
const repeatErrorsAfter = time.Minute

// raftLogger sends Raft's log to ours, a level lower: its warnings are the normal course of an
// election, and its errors that of a node being down.
func raftLogger(logger *slog.Logger) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	intercepted.RegisterSink(&raftSink{logger: logger.With("from", "raft"), said: map[string]time.Time{}})
	return intercepted
}

type raftSink struct {
	logger *slog.Logger
	mu     sync.Mutex
	said   map[string]time.Time
}

func (s *raftSink) Accept(_ string, from hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	if from == hclog.Error && s.isNews(message) {
		level = slog.LevelWarn
	}
	if !s.logger.Enabled(context.Background(), level) {
		return
	}
	var attrs []slog.Attr
	for ; len(args) >= 2; args = args[2:] {
		text := fmt.Sprint(args[1])
		if format, ok := args[1].(hclog.Format); ok && len(format) > 0 {
			text = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
		attrs = append(attrs, slog.String(fmt.Sprint(args[0]), text))
	}
	s.logger.LogAttrs(context.Background(), level, message, attrs...)
}

func (s *raftSink) isNews(message string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.said[message]) < repeatErrorsAfter {
		return false
	}
	s.said[message] = time.Now()
	return true
}
