package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/lua/proxy"
)

type proxyFlags struct {
	Redis        string        `group:"Proxy" placeholder:"URL" help:"Keep state in this Redis, Redis Cluster or Sentinel group: redis://[user:password@]host:port."`
	RedisFile    string        `group:"Proxy" placeholder:"FILE" help:"File that holds the URL, for one with a password."`
	RedisTimeout time.Duration `group:"Proxy" default:"${redis_timeout}" help:"How long a call waits for Redis."`
	OnRedisError proxy.OnError `group:"Proxy" enum:"error,admit,refuse" default:"error" help:"What a limiter answers when Redis fails: error, admit or refuse."`
}

func (f *proxyFlags) given() bool { return f.Redis != "" || f.RedisFile != "" }

func (f *proxyFlags) start(site *site) (engine, error) {
	if f.RedisTimeout < time.Millisecond || f.RedisTimeout > time.Minute {
		return engine{}, errors.New("--redis-timeout must be from 1ms to 1m")
	}
	if strings.Contains(f.RedisFile, "://") { // the error from opening it would show the password
		return engine{}, errors.New("--redis-file takes the name of a file: give a URL to --redis")
	}
	url, err := readSecret("redis", f.Redis, f.RedisFile)
	if err != nil {
		return engine{}, err
	}
	redis.SetLogger(redisLogger{site.logger})
	node, err := proxy.Start(proxy.Config{
		URL: url, Timeout: f.RedisTimeout, OnError: f.OnRedisError,
		Address: site.address, Hub: site.hub, Observer: site.observer, Logger: site.logger,
	})
	if err != nil {
		return engine{}, err
	}
	return engine{Engine: node, stop: func() error { node.Stop(); return nil }}, nil
}

// redisLogger keeps go-redis's line for each failed dial out of the log. The proxy logs an outage once.
type redisLogger struct{ logger *slog.Logger }

func (l redisLogger) Printf(ctx context.Context, format string, args ...any) {
	l.logger.DebugContext(ctx, "go-redis", "message", fmt.Sprintf(format, args...))
}
