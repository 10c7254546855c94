package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"sluice/resp/command"
)

const (
	clusterSlots = 16384
	// anySlot is the slot of a command without keys, and of every key outside a Redis Cluster.
	anySlot = -1
)

// layout says which server holds which keys. It never changes.
//
// The proxy routes for itself because go-redis's cluster client sends a command again after a lost reply.
type layout struct {
	masters []string // sorted
	owners  []uint16 // for each slot, an index of masters; nil outside a Redis Cluster
}

func (l *layout) isCluster() bool { return l.owners != nil }

func (l *layout) owner(slot int) string {
	if !l.isCluster() {
		return l.masters[0]
	}
	return l.masters[l.owners[max(slot, 0)]]
}

func (l *layout) slot(key []byte) int {
	if !l.isCluster() {
		return anySlot
	}
	return int(command.KeySlot(key))
}

// commonSlot joins the slots of two parts of one call, and reports whether one server can run both.
func commonSlot(a, b int) (int, bool) { return max(a, b), a == b || a == anySlot || b == anySlot }

var (
	errIsSentinel   = errors.New("it is a Sentinel: add ?master_name=NAME to the URL")
	errNoSuchMaster = errors.New("the Sentinel knows no master")
)

// knownLayout returns the layout, and asks for it if Redis has never answered.
func (e *Engine) knownLayout(ctx context.Context) (*layout, error) {
	select {
	case e.surveying <- struct{}{}:
		defer func() { <-e.surveying }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var err error
	for range e.target.seeds {
		if e.layout.Load() == nil && !isRejection(err) {
			err = e.survey(ctx)
		}
	}
	return e.layout.Load(), err
}

func (e *Engine) candidates() []string {
	if known := e.layout.Load(); known != nil && known.isCluster() {
		return slices.Concat(known.masters, e.target.seeds)
	} else if known != nil {
		return known.masters
	}
	return e.target.seeds
}

// survey asks one server for the layout. After a failure the next survey asks another.
func (e *Engine) survey(ctx context.Context) error {
	candidates := e.candidates()
	addr := candidates[int(e.nextToAsk.Load())%len(candidates)]
	found, err := askLayout(ctx, e.link(endpoint{addr: addr}).client, addr)
	if e.target.sentinel != nil && errors.Is(err, redis.Nil) {
		return fmt.Errorf("%w named %q", errNoSuchMaster, e.target.sentinel.MasterName)
	} else if err != nil {
		e.nextToAsk.Add(1)
		return err
	}
	e.layout.Store(found)
	e.retireLinks(func(l *link) bool {
		return l.addr != addr && !slices.Contains(found.masters, l.addr) && l.olderThan(checkInterval)
	})
	return nil
}

func askLayout(ctx context.Context, client *redis.Client, addr string) (*layout, error) {
	// PING shows a Redis that is loading or busy. A user need not be allowed it.
	if err := client.Ping(ctx).Err(); err != nil && !redis.HasErrorPrefix(err, "NOPERM") {
		return nil, err
	}
	hello := redis.NewMapStringInterfaceCmd(ctx, "HELLO")
	if err := client.Process(ctx, hello); err != nil {
		return nil, err
	}
	switch hello.Val()["mode"] {
	case "sentinel":
		return nil, errIsSentinel
	case "cluster":
		ranges, err := client.ClusterSlots(ctx).Result()
		if err != nil {
			return nil, err
		}
		return clusterLayout(ranges, addr), nil
	default:
		return &layout{masters: []string{addr}}, nil
	}
}

// clusterLayout leaves a slot that nobody serves with the first master, which will say so.
func clusterLayout(ranges []redis.ClusterSlot, asked string) *layout {
	l := &layout{owners: make([]uint16, clusterSlots)}
	ranges = slices.DeleteFunc(ranges, func(r redis.ClusterSlot) bool { return len(r.Nodes) == 0 })
	for _, r := range ranges {
		l.masters = append(l.masters, fullAddress(r.Nodes[0].Addr, asked))
	}
	slices.Sort(l.masters)
	if l.masters = slices.Compact(l.masters); len(l.masters) == 0 {
		l.masters = []string{asked}
	}
	for _, r := range ranges {
		index, _ := slices.BinarySearch(l.masters, fullAddress(r.Nodes[0].Addr, asked))
		for slot := max(r.Start, 0); slot <= min(r.End, clusterSlots-1); slot++ {
			l.owners[slot] = uint16(index)
		}
	}
	return l
}

// fullAddress reads an address that a node gave. It may lack IPv6's brackets, or a host, which then is that node's.
func fullAddress(addr, teller string) string {
	colon := strings.LastIndexByte(addr, ':')
	host := strings.Trim(addr[:max(colon, 0)], "[]")
	if host == "" {
		host, _, _ = net.SplitHostPort(teller)
	}
	return net.JoinHostPort(host, addr[colon+1:])
}

// route is where a job goes.
type route struct {
	addr      string
	asking    bool
	redirects int
}

// follow changes the route if the error is a redirect, which says that nothing was run.
func (e *Engine) follow(r *route, fault string) bool {
	code, rest, _ := strings.Cut(fault, " ")
	if code != "MOVED" && code != "ASK" || r.redirects == maxRedirects || !e.layout.Load().isCluster() {
		return false
	}
	words := strings.Fields(rest)
	if len(words) != 2 {
		return false
	}
	*r = route{addr: fullAddress(words[1], r.addr), asking: code == "ASK", redirects: r.redirects + 1}
	if !r.asking {
		e.checkSoon()
	}
	return true
}
