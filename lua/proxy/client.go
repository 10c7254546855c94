package proxy

import (
	"context"
	"crypto/tls"
	"net"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// newClient makes a client that never sends a command twice, and waits only as long as a call's context allows.
func (t *target) newClient(to endpoint, timeout time.Duration) *redis.Client {
	protocol, db, poolSize := 2, t.server.DB+int(to.db), maxWatchers+maxIdleConns
	if to.resp3 {
		protocol = 3
	}
	timeout = max(timeout, startTimeout)
	if t.sentinel != nil {
		o := *t.sentinel
		o.Username, o.Password, o.TLSConfig, o.ClientName = t.server.Username, t.server.Password, t.server.TLSConfig, t.server.ClientName
		o.Protocol, o.DB, o.PoolSize, o.MaxIdleConns, o.PipelinePoolSize = protocol, db, poolSize, maxIdleConns, -1
		o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.DisableIdentity = -1, 1, true, true
		o.Dialer, o.DialTimeout, o.ReadTimeout, o.WriteTimeout = t.dial, timeout, timeout, timeout
		return redis.NewFailoverClient(&o)
	}
	o := *t.server
	o.Addr, o.MaintNotificationsConfig = to.addr, &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	o.Protocol, o.DB, o.PoolSize, o.MaxIdleConns, o.PipelinePoolSize = protocol, db, poolSize, maxIdleConns, -1
	o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.DisableIdentity = -1, 1, true, true
	o.Dialer, o.DialTimeout, o.ReadTimeout, o.WriteTimeout = t.dial, timeout, timeout, timeout
	return redis.NewClient(&o)
}

func (t *target) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := redis.NewDialer(t.server)(ctx, network, addr)
	if secure, ok := conn.(*tls.Conn); ok && err == nil {
		return checkableConn{secure}, nil
	}
	return conn, err
}

// checkableConn lets go-redis see that Redis has closed an idle TLS connection, as it does for a plain one.
// Otherwise the next call would be sent on it, and its outcome be unknown.
type checkableConn struct{ *tls.Conn }

// SyscallConn returns the socket beneath.
func (c checkableConn) SyscallConn() (syscall.RawConn, error) {
	return c.NetConn().(syscall.Conn).SyscallConn()
}
