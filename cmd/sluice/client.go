package main

import (
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

const askTimeout = 3 * time.Second

// newClient talks to a node as any client does, but tries only once and logs nothing.
func newClient(address string, security security) *redis.Client {
	logging.Disable()
	return redis.NewClient(&redis.Options{
		Addr: address, Password: security.password, TLSConfig: security.tls, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, DialTimeout: askTimeout, ReadTimeout: askTimeout,
	})
}
