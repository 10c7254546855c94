package testbed

import (
	"bytes"
	"net"
	"sync"
	"time"
)

// Flow is how bytes travel one way through a relay.
type Flow struct {
	// Stalled holds bytes back, with no error, as TCP does over a broken network.
	Stalled bool
	Delay   time.Duration
}

// Relay passes connections on to one address, through faults that a test sets.
type Relay struct {
	Addr string

	target  string
	mu      sync.Mutex
	changed *sync.Cond
	flows   [2]Flow // toward the target, and back
	conns   map[net.Conn]bool
}

// StartRelay starts a relay with no faults.
func StartRelay(t T, target string) *Relay {
	t.Helper()
	r := &Relay{Addr: FreeAddr(t), target: target, conns: map[net.Conn]bool{}}
	r.changed = sync.NewCond(&r.mu)
	listener, err := net.Listen("tcp", r.Addr)
	Check(t, err)
	t.Cleanup(func() {
		_ = listener.Close()
		r.Drop()
		r.Set(Flow{}, Flow{})
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(conn)
		}
	}()
	return r
}

// Set changes the flow toward the target and the flow back.
func (r *Relay) Set(toward, back Flow) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flows = [2]Flow{toward, back}
	r.changed.Broadcast()
}

// Drop closes every connection, and loses what was on its way.
func (r *Relay) Drop() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for conn := range r.conns {
		_ = conn.Close()
	}
}

func (r *Relay) serve(near net.Conn) {
	defer r.track(near)()
	r.await(0)
	far, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	defer r.track(far)()
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.pump(near, far, 1)
	}()
	r.pump(far, near, 0)
	<-done
}

// track lets Drop find conn, until the returned function closes it.
func (r *Relay) track(conn net.Conn) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns[conn] = true
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.conns, conn)
		_ = conn.Close()
	}
}

// await waits until a direction is not stalled, and returns its delay.
func (r *Relay) await(direction int) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.flows[direction].Stalled {
		r.changed.Wait()
	}
	return r.flows[direction].Delay
}

// pump copies until from ends. It reads ahead of what it delivers, so a delay does not cut bandwidth.
func (r *Relay) pump(to, from net.Conn, direction int) {
	type parcel struct {
		data []byte
		read time.Time
	}
	parcels := make(chan parcel, 256)
	go func() {
		defer close(parcels)
		buf := make([]byte, 64<<10)
		for {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			parcels <- parcel{bytes.Clone(buf[:n]), time.Now()}
		}
	}()
	for p := range parcels {
		time.Sleep(time.Until(p.read.Add(r.await(direction))))
		_, _ = to.Write(p.data) // the pump the other way sees a failed connection too, and ends this one
	}
	r.await(direction)
	_ = to.Close()
}
