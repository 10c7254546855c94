package command

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"sluice/resp"
	"sluice/resp/server"
)

// Limits on pub/sub. Each message is tried against every pattern, so patterns get the tighter ones.
const (
	maxChannelBytes       = 1 << 10
	maxPatternBytes       = 256
	maxPatterns           = 1024     // different ones, on a node
	maxSubscriptions      = 100_000  // of one connection
	maxSubscriptionBytes  = 64 << 20 // on a node
	subscriptionOverhead  = 256      // about what one costs beyond its name
	errChannelTooLong     = "ERR a channel's name is at most 1024 bytes"
	errPatternTooLong     = "ERR a pattern is at most 256 bytes"
	errTooManyPatterns    = "ERR too many patterns: the limit is 1024 on a node"
	errTooManySubscribers = "ERR too many subscriptions: the limits are 100000 on a connection and 64 MB on a node"
)

// topicKind says whether a subscription names a channel or a pattern.
type topicKind int

const (
	channelTopic topicKind = iota
	patternTopic
	topicKinds
)

// subscriber is a connection as the hub knows it. The hub's lock guards changes to it.
type subscriber struct {
	conn   *server.Conn
	resp3  bool
	topics [topicKinds]map[string]struct{}
}

func (s *subscriber) count() int { return len(s.topics[channelTopic]) + len(s.topics[patternTopic]) }

func (s *subscriber) has(topic Topic) bool {
	_, has := s.topics[topic.kind()][topic.Name]
	return has
}

// list returns the subscriptions of one kind, by name.
func (s *subscriber) list(kind topicKind) (topics []Topic) {
	for _, name := range slices.Sorted(maps.Keys(s.topics[kind])) {
		topics = append(topics, kind.named(name))
	}
	return topics
}

// Topic is a channel, or a pattern of channels, that can be subscribed to.
type Topic struct {
	Name    string
	Pattern bool
}

// Matches reports whether a message to the channel is for the topic's subscribers.
func (t Topic) Matches(channel []byte) bool {
	if t.Pattern {
		return matchGlob([]byte(t.Name), channel)
	}
	return t.Name == string(channel)
}

func (t Topic) kind() topicKind {
	if t.Pattern {
		return patternTopic
	}
	return channelTopic
}

func (kind topicKind) named(name string) Topic {
	return Topic{Name: name, Pattern: kind == patternTopic}
}

// audience is a topic's subscribers.
type audience map[*subscriber]struct{}

// Hub delivers published messages to this node's subscribers.
type Hub struct {
	// Changed, if set before clients connect, is called after subscribers of these topics came or
	// went and before the client is answered. It may block briefly. An error fails a subscription.
	Changed func(topics []Topic) error

	mu     sync.RWMutex
	topics [topicKinds]map[string]audience
	bytes  int

	announcing atomic.Bool // see Frontend.announceLeaders
}

// NewHub returns a hub with no subscribers.
func NewHub() *Hub { return &Hub{topics: [topicKinds]map[string]audience{{}, {}}} }

// Deliver sends a message to this node's subscribers without blocking, and returns their number.
func (h *Hub) Deliver(channel, message []byte) int {
	sent := delivery{channel: channel, message: message}
	return h.visit(channel, sent.to)
}

// DeliverTo is Deliver for the subscribers of one topic.
func (h *Hub) DeliverTo(topic Topic, channel, message []byte) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	sent := delivery{channel: channel, message: message}
	sent.to(topic, h.topics[topic.kind()][topic.Name])
}

// delivery is a message on its way. All who get it share one copy.
type delivery struct {
	channel, message []byte
	encoded          resp.Writer
}

func (d *delivery) to(topic Topic, listeners audience) {
	if d.encoded.Buf == nil {
		d.encoded.Bulk(d.channel)
		d.encoded.Bulk(d.message)
	}
	resp2, resp3 := topic.messageHeader(false), topic.messageHeader(true)
	for s := range listeners {
		if s.resp3 {
			s.conn.Push(resp3, d.encoded.Buf)
		} else {
			s.conn.Push(resp2, d.encoded.Buf)
		}
	}
}

// messageHeader is what comes before a message's channel and text.
func (t Topic) messageHeader(resp3 bool) []byte {
	out := resp.Writer{RESP3: resp3}
	if t.Pattern {
		out.Push(4)
		writeFields(&out, "pmessage", t.Name)
	} else {
		out.Push(3)
		writeFields(&out, "message")
	}
	return out.Buf
}

// Receivers counts those to whom Deliver would send.
func (h *Hub) Receivers(channel []byte) int { return h.visit(channel, func(Topic, audience) {}) }

// Reach counts the topics that cover a channel, and their subscribers.
func (h *Hub) Reach(channel []byte) (topics, subscribers int) {
	subscribers = h.visit(channel, func(Topic, audience) { topics++ })
	return topics, subscribers
}

// visit calls each for the topics that cover a channel, and counts their subscribers.
func (h *Hub) visit(channel []byte, each func(Topic, audience)) (receivers int) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if exact, ok := h.topics[channelTopic][string(channel)]; ok {
		each(channelTopic.named(string(channel)), exact)
		receivers += len(exact)
	}
	for pattern, listeners := range h.topics[patternTopic] {
		if topic := patternTopic.named(pattern); topic.Matches(channel) {
			each(topic, listeners)
			receivers += len(listeners)
		}
	}
	return receivers
}

// Topics counts the subscribers of each topic that has any.
func (h *Hub) Topics() map[Topic]int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	counts := map[Topic]int{}
	for kind := range topicKinds {
		for name, listeners := range h.topics[kind] {
			counts[kind.named(name)] = len(listeners)
		}
	}
	return counts
}

// Subscribers counts one topic's subscribers.
func (h *Hub) Subscribers(topic Topic) int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.topics[topic.kind()][topic.Name])
}

// subscribe adds a subscription, or returns the error reply's text.
func (h *Hub) subscribe(s *subscriber, topic Topic) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	kind, name := topic.kind(), topic.Name
	listeners := h.topics[kind][name]
	switch {
	case topic.Pattern && len(name) > maxPatternBytes:
		return errPatternTooLong
	case len(name) > maxChannelBytes:
		return errChannelTooLong
	case topic.Pattern && listeners == nil && len(h.topics[kind]) == maxPatterns:
		return errTooManyPatterns
	case s.count() == maxSubscriptions || h.bytes+len(name)+subscriptionOverhead > maxSubscriptionBytes:
		return errTooManySubscribers
	case listeners == nil:
		listeners = audience{}
		h.topics[kind][name] = listeners
	}
	listeners[s], s.topics[kind][name] = struct{}{}, struct{}{}
	h.bytes += len(name) + subscriptionOverhead
	return ""
}

// unsubscribe ends subscriptions that exist. No message for them is pushed afterwards.
func (h *Hub) unsubscribe(s *subscriber, topics []Topic) {
	for _, topic := range topics {
		kind, name := topic.kind(), topic.Name
		h.mu.Lock()
		delete(s.topics[kind], name)
		if delete(h.topics[kind][name], s); len(h.topics[kind][name]) == 0 {
			delete(h.topics[kind], name)
		}
		h.bytes -= len(name) + subscriptionOverhead
		h.mu.Unlock()
	}
	_ = h.report(topics) // the client is rid of them either way
}

func (h *Hub) report(topics []Topic) error {
	if h.Changed == nil || len(topics) == 0 {
		return nil
	}
	return h.Changed(topics)
}

func (h *Hub) setProtocol(s *subscriber, resp3 bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.resp3 = resp3
}

func (h *Hub) channels() []string {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.Collect(maps.Keys(h.topics[channelTopic]))
}

func (h *Hub) topicCount(kind topicKind) int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.topics[kind])
}
