package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// Raft repeats an error at every retry.
const repeatErrorsAfter = time.Minute

// routineErrors come with any change of leader, or stop of another node. The node's own polling says
// once that another cannot be reached.
var routineErrors = []string{
	"failed to appendEntries to", "failed to heartbeat to", "failed to make requestVote RPC",
	"failed to decode incoming command", "failed to flush response", "peer has newer term, stopping replication",
}

// raftLogger sends Raft's log to ours, a level lower: its warnings are the normal course of an
// election. Once ctx is done, so are its errors.
func raftLogger(ctx context.Context, logger *slog.Logger) hclog.Logger {
	intercepted := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	intercepted.RegisterSink(&raftSink{stopping: ctx.Done(), logger: logger.With("from", "raft"), said: map[string]time.Time{}})
	return intercepted
}

type raftSink struct {
	logger   *slog.Logger
	stopping <-chan struct{}
	mu       sync.Mutex
	said     map[string]time.Time
}

func (s *raftSink) Accept(_ string, from hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	if from == hclog.Error && !slices.Contains(routineErrors, message) && s.isNews(message) {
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
	select {
	case <-s.stopping:
		return false
	default:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.said[message]) < repeatErrorsAfter {
		return false
	}
	s.said[message] = time.Now()
	return true
}
