package server

import (
	"runtime"
	"sync/atomic"
)

// turnstile keeps a crowd of clients from delaying the rest of the process.
//
// Go runs goroutines and reports ready sockets in order of arrival, so behind thousands of busy
// connections Raft's heartbeats would come too late. In a crowd, connections queue here to read and
// write, on all processors but one. That one soon has the rest queued too, and is free for other work.
type turnstile struct {
	crowded atomic.Bool
	inside  chan struct{}
}

func newTurnstile() *turnstile {
	return &turnstile{inside: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1))}
}

// pass runs a step that never blocks.
func (t *turnstile) pass(step func()) {
	if !t.crowded.Load() {
		step()
		return
	}
	t.inside <- struct{}{}
	step()
	<-t.inside
}
