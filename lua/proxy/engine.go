// Package proxy is the engine that keeps no state: limiters run as a script on a real Redis, and other commands pass through.
//
// A client's runner cuts its unit into stretches of limiter calls and of plain commands, and finishes each before
// it starts the next. A stretch becomes jobs, which share round trips with other clients' jobs. A job is sent again only
// when Redis has said that it did not run it.
package proxy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/lua"
	"sluice/resp/command"
	"sluice/store"
)

// OnError is what a limiter answers when Redis cannot decide.
type OnError string

// The choices of OnError.
const (
	Error  OnError = "error"
	Admit  OnError = "admit"
	Refuse OnError = "refuse"
)

// Config sets up an Engine.
type Config struct {
	URL      string
	Timeout  time.Duration // 0 is DefaultTimeout
	OnError  OnError       // empty is Error
	Address  string        // this node's
	Hub      *command.Hub
	Observer command.Observer
	Logger   *slog.Logger
}

// Engine runs units on a Redis.
type Engine struct {
	config       Config
	target       *target
	self         command.Member
	script, hash string

	layout     atomic.Pointer[layout] // nil until Redis has answered
	surveying  chan struct{}          // held while the first layout is asked for
	checks     atomic.Uint32
	problem    atomic.Pointer[string]
	recheck    chan struct{}
	errorCount atomic.Uint64
	watchers   atomic.Int64

	links         links
	policies      policies
	subscriptions subscriptions

	stop    context.CancelFunc
	tending sync.WaitGroup
}

// Start fails if the URL is wrong or Redis rejects it, but not if Redis is away. Stop ends the engine's work.
func Start(config Config) (*Engine, error) {
	config.Timeout, config.OnError = cmp.Or(config.Timeout, DefaultTimeout), cmp.Or(config.OnError, Error)
	target, err := parseTarget(config.URL)
	if err != nil {
		return nil, fmt.Errorf("cannot use the Redis URL: %w", err)
	}
	e := &Engine{
		config: config, target: target, self: command.Alone(config.Address), script: lua.Script(),
		surveying: make(chan struct{}, 1), recheck: make(chan struct{}, 1),
	}
	e.hash = redis.NewScript(e.script).Hash()
	e.problem.Store(new(string))
	e.subscriptions = subscriptions{engine: e, turn: make(chan struct{}, 1)}

	err = e.greet()
	if isRejection(err) {
		e.closeLinks()
		return nil, fmt.Errorf("cannot use Redis at %s: %w", target.name, err)
	}
	e.report(err)
	config.Hub.Changed = e.subscriptions.update
	var ctx context.Context
	ctx, e.stop = context.WithCancel(context.Background())
	e.tending.Go(func() { e.tend(ctx) })
	return e, nil
}

// greet tries what every limiter call will need.
func (e *Engine) greet() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	layout, err := e.knownLayout(ctx)
	if err != nil {
		return err
	}
	return e.link(endpoint{addr: layout.owner(anySlot)}).client.Eval(ctx, e.script, nil).Err()
}

// Stop closes the connections to Redis. No unit may be running.
func (e *Engine) Stop() {
	e.stop()
	e.tending.Wait()
	e.subscriptions.close()
	e.closeLinks()
}

// Attach returns a runner for one connection.
func (e *Engine) Attach() command.Runner { return &runner{engine: e} }

// Status describes the node. It has a Problem while Redis does not answer.
func (e *Engine) Status() command.Status {
	return command.Status{Mode: command.ModeProxy, Members: []command.Member{e.self}, Problem: *e.problem.Load()}
}

// RedisErrors counts the calls that Redis failed to serve, whatever their clients were told.
func (e *Engine) RedisErrors() uint64 { return e.errorCount.Load() }

// RefuseDatabase says why a database cannot be selected, or nothing if it can.
func (e *Engine) RefuseDatabase(db store.Space) string {
	switch layout := e.layout.Load(); {
	case db == 0:
		return ""
	case e.target.server.DB != 0:
		return fmt.Sprintf("ERR DB index is out of range: this proxy has only database 0, which is database %d of its Redis", e.target.server.DB)
	case layout != nil && layout.isCluster():
		return "ERR SELECT is not allowed in cluster mode: this proxy is in front of a Redis Cluster"
	default:
		return ""
	}
}

// tend keeps the layout, the subscriptions and the Problem up to date.
func (e *Engine) tend(ctx context.Context) {
	for {
		wait := checkInterval
		if *e.problem.Load() != "" {
			wait = 0
		}
		select {
		case <-ctx.Done():
		case <-e.recheck:
		case <-time.After(wait):
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(recheckInterval):
		}
		err := e.check(ctx, e.config.Timeout)
		if ctx.Err() != nil {
			return
		}
		if e.report(err); err == nil {
			e.subscriptions.mend()
		}
	}
}

func (e *Engine) checkSoon() {
	select {
	case e.recheck <- struct{}{}:
	default:
	}
}

// report sets the Problem, and logs when one starts or ends.
func (e *Engine) report(err error) {
	var problem string
	if err != nil {
		problem = fmt.Sprintf("Redis at %s does not serve: %v", e.target.name, err)
	}
	switch before := *e.problem.Swap(&problem); {
	case before == "" && err != nil:
		e.config.Logger.Warn("Redis does not serve; trying on", "redis", e.target.name, "error", err)
	case before != "" && err == nil:
		e.config.Logger.Info("Redis serves", "redis", e.target.name)
	}
}
