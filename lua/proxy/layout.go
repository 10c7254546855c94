package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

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

// mismatch says that a URL does not fit the server that it names.
type mismatch string

func (m mismatch) Error() string { return string(m) }

var errNoSlots = errors.New("no slot of the Redis Cluster is assigned")

// knownLayout returns the layout, and asks for it if Redis has never answered.
func (e *Engine) knownLayout(ctx context.Context) (*layout, error) {
	select {
	case e.surveying <- struct{}{}:
		defer func() { <-e.surveying }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var err error
	if e.layout.Load() == nil {
		err = e.check(ctx, startTimeout)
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

// check succeeds if any server answers, so that one lost shard does not take every proxy out of service.
// They take turns at being asked first, so that one that is cut off from the others is not believed for long.
func (e *Engine) check(ctx context.Context, timeoutEach time.Duration) (err error) {
	candidates, first := e.candidates(), uint(e.checks.Add(1)-1)
	for i := range uint(len(candidates)) {
		attempt, cancel := context.WithTimeout(ctx, timeoutEach)
		err = e.survey(attempt, candidates[(first+i)%uint(len(candidates))])
		if cancel(); err == nil || isRejection(err) && e.layout.Load() == nil {
			break
		}
	}
	return err
}

// survey asks one server for the layout.
func (e *Engine) survey(ctx context.Context, addr string) error {
	found, err := askLayout(ctx, e.link(endpoint{addr: addr}).client, addr)
	switch {
	case e.target.sentinel != nil && errors.Is(err, redis.Nil):
		return mismatch(fmt.Sprintf("the Sentinel knows no master named %q", e.target.sentinel.MasterName))
	case err != nil:
		return err
	case !found.isCluster() && len(e.target.seeds) > 1: // proxies that chose different servers would each grant the limit
		return mismatch("addr is for a Redis Cluster, or for Sentinels with master_name, and this is a lone server")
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
		return nil, mismatch("it is a Sentinel: add ?master_name=NAME to the URL")
	case "cluster":
		ranges, err := client.ClusterSlots(ctx).Result() //nolint:staticcheck // every version has it, and it names the same endpoints as MOVED
		if err != nil {
			return nil, err
		}
		return clusterLayout(ranges, addr)
	default:
		return &layout{masters: []string{addr}}, nil
	}
}

// clusterLayout leaves a slot that nobody serves with the first master, which will say so.
func clusterLayout(ranges []redis.ClusterSlot, asked string) (*layout, error) {
	l := &layout{owners: make([]uint16, clusterSlots)}
	ranges = slices.DeleteFunc(ranges, func(r redis.ClusterSlot) bool { return len(r.Nodes) == 0 })
	for _, r := range ranges {
		l.masters = append(l.masters, fullAddress(r.Nodes[0].Addr, asked))
	}
	slices.Sort(l.masters)
	if l.masters = slices.Compact(l.masters); len(l.masters) == 0 {
		return nil, errNoSlots
	}
	for _, r := range ranges {
		index, _ := slices.BinarySearch(l.masters, fullAddress(r.Nodes[0].Addr, asked))
		for slot := max(r.Start, 0); slot <= min(r.End, clusterSlots-1); slot++ {
			l.owners[slot] = uint16(index)
		}
	}
	return l, nil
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

func isRedirect(fault string) bool { return codeOf(fault) == "MOVED" || codeOf(fault) == "ASK" }

// follow changes the route if the error is a redirect, which says that nothing was run.
func (e *Engine) follow(r *route, fault string) bool {
	code, rest, _ := strings.Cut(fault, " ")
	if !isRedirect(fault) || r.redirects == maxRedirects || !e.layout.Load().isCluster() {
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
