package main

import (
	"log/slog"
	"os"
)

type observeFlags struct {
	HTTP      string     `group:"Monitoring" name:"http" placeholder:"ADDR|off" help:"Address of the status page, metrics and health checks (default: loopback, port + 1000)."`
	LogFormat string     `group:"Monitoring" enum:"text,json" default:"text" help:"Form of the log: text or json."`
	LogLevel  slog.Level `group:"Monitoring" default:"info" help:"Least level logged: debug, info, warn or error."`
}

func (f *observeFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
