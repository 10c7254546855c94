package main

import (
	"context"
	"errors"
)

type proxyFlags struct {
	Redis string `group:"Proxy" placeholder:"URL" help:"Keep state in this Redis."`
}

func (f *proxyFlags) start(context.Context, *site) (engine, error) {
	return engine{}, errors.New("--redis is not built yet")
}
