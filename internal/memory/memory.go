// Package memory is the engine that keeps state in this process alone, and forgets it at exit.
package memory

import (
	"runtime"
	"sync"
	"time"

	"sluice/cluster/clock"
	"sluice/internal/combine"
	"sluice/resp/command"
	"sluice/store"
)

const tendInterval = time.Second

// Config sets up an Engine.
type Config struct {
	command.Settings
	Address  string
	Hub      *command.Hub
	Observer command.Observer
}

// Engine runs units under one lock.
type Engine struct {
	self     command.Member
	observer command.Observer
	source   *clock.Source
	stop     chan struct{}
	stopped  sync.WaitGroup
	units    combine.Queue

	mu       sync.Mutex
	store    *store.Store
	executor command.Executor
	clock    clock.Clock
}

// Start returns an empty engine. Stop ends its background work.
func Start(config Config) *Engine {
	e := &Engine{
		self: command.Alone(config.Address), observer: config.Observer, source: clock.NewSource(), stop: make(chan struct{}),
		store: store.New(), executor: command.Executor{Settings: config.Settings, Publish: config.Hub.Deliver},
	}
	e.clock = clock.Resume(e.source.Wall(), e.source.Uptime())
	e.stopped.Go(e.tend)
	return e
}

// Stop ends the engine's background work.
func (e *Engine) Stop() {
	close(e.stop)
	e.stopped.Wait()
}

// Attach returns a connection's runner.
func (e *Engine) Attach() command.Runner { return &runner{engine: e, ran: make(chan int, 1)} }

// Status describes the node.
func (e *Engine) Status() command.Status {
	status := command.Status{Mode: command.ModeMemory, Members: []command.Member{e.self}, MaxMemory: e.executor.MaxMemory}
	e.mu.Lock()
	defer e.mu.Unlock()
	status.Describe(e.store)
	return status
}

// tick brings the store to the present. Nothing here is ever undone, so what has expired can go.
func (e *Engine) tick() (uptime int64) {
	uptime = e.source.Uptime()
	e.store.SetTime(e.clock.Now(uptime))
	e.store.SetHorizon(e.store.Now())
	return uptime
}

// tend follows the wall clock and frees expired keys.
func (e *Engine) tend() {
	ticker := time.NewTicker(tendInterval)
	defer ticker.Stop()
	for {
		select {
		case <-e.stop:
			return
		case <-ticker.C:
		}
		e.mu.Lock()
		wall := e.source.Wall()
		e.clock.Steer(e.source.Uptime(), []int64{wall}, 1)
		e.tick()
		for e.store.Reclaim() {
			e.mu.Unlock()
			runtime.Gosched()
			e.mu.Lock()
		}
		e.mu.Unlock()
	}
}

type runner struct {
	engine *Engine
	unit   *command.Unit
	ran    chan int
}

func (r *runner) Run(unit *command.Unit) int {
	r.unit = unit
	r.engine.units.Add(r, len(unit.Calls) == 1)
	ran := <-r.ran
	r.unit = nil
	r.engine.observer.Decided(&unit.Tally)
	return ran
}

func (r *runner) Perform() {
	e := r.engine
	e.mu.Lock()
	ran, _ := e.executor.Run(e.store, r.unit, e.source.At(e.tick()))
	e.mu.Unlock()
	r.ran <- ran
}

func (r *runner) Unwatch() {}
func (r *runner) Close()   {}
