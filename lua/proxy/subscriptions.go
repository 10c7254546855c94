package proxy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"sluice/resp/command"
)

// subscriptions holds, on one connection to Redis, each topic that any client has, and feeds the hub from it.
type subscriptions struct {
	engine *Engine
	turn   chan struct{} // held while feed is used
	feed   *feed         // nil while nobody subscribes, and after a fault
	// behind says that an update was missed, so that the next looks at every topic.
	behind atomic.Bool
}

type feed struct {
	pubsub *redis.PubSub
	addr   string
	topics map[command.Topic]bool
	// confirmed gets a value for each ping: the error that Redis gave since the one before, or nil.
	confirmed chan error
	ended     chan struct{}
	cause     error // of the end
}

// confirmation is sent as a ping behind each change. One is under way at a time, and a feed whose ping is late is dropped.
const confirmation = "confirm"

// update brings Redis's view of these topics up to the hub's, and returns once Redis has confirmed it.
func (s *subscriptions) update(topics []command.Topic) error {
	ctx, cancel := context.WithTimeout(context.Background(), s.engine.config.Timeout)
	defer cancel()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		s.behind.Store(true)
		return errors.New(s.engine.unreached(errNotSent).text)
	}
	err := s.reconcile(ctx, topics)
	var refusal redis.Error
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal) && codeOf(refusal.Error()) == "NOPERM":
		return refusal
	default:
		s.drop()
		return errors.New(s.engine.unreached(err).text)
	}
}

// mend replaces a connection that has ended or gone silent.
func (s *subscriptions) mend() { _ = s.update(nil) } // the next check tries again

func (s *subscriptions) reconcile(ctx context.Context, topics []command.Topic) error {
	e, isCheck := s.engine, topics == nil
	if s.feed != nil && (s.feed.hasEnded() || s.feed.addr != e.layout.Load().owner(anySlot)) {
		s.drop()
	}
	if s.behind.Swap(false) || s.feed == nil {
		topics = slices.Collect(maps.Keys(e.config.Hub.Topics()))
		if s.feed != nil {
			topics = slices.AppendSeq(topics, maps.Keys(s.feed.topics))
		} else if len(topics) == 0 {
			return nil
		} else if err := s.open(ctx); err != nil {
			return err
		}
	}
	var added, removed []command.Topic
	for _, topic := range topics {
		if wanted := e.config.Hub.Subscribers(topic) > 0; wanted && !s.feed.topics[topic] {
			added = append(added, topic)
		} else if !wanted && s.feed.topics[topic] {
			removed = append(removed, topic)
		}
	}
	if len(added)+len(removed) == 0 && !isCheck {
		return nil
	}
	return s.feed.change(ctx, added, removed)
}

func (s *subscriptions) open(ctx context.Context) error {
	layout, err := s.engine.knownLayout(ctx)
	if layout == nil {
		return err
	}
	addr := layout.owner(anySlot) // where PUBLISH goes, so that it counts every proxy
	s.feed = &feed{
		pubsub: s.engine.link(endpoint{addr: addr}).client.Subscribe(ctx), addr: addr,
		topics: map[command.Topic]bool{}, confirmed: make(chan error, 1), ended: make(chan struct{}),
	}
	if err := s.feed.pubsub.Ping(ctx); err != nil { // connects
		close(s.feed.ended)
		return err
	}
	go s.feed.receive(s.engine)
	return nil
}

func (s *subscriptions) drop() {
	if s.feed != nil {
		_ = s.feed.pubsub.Close()
		<-s.feed.ended
		s.feed = nil
	}
}

func (s *subscriptions) close() {
	s.turn <- struct{}{}
	s.drop()
	<-s.turn
}

func (f *feed) hasEnded() bool {
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

func (f *feed) change(ctx context.Context, added, removed []command.Topic) error {
	if err := sendTopics(ctx, removed, f.pubsub.Unsubscribe, f.pubsub.PUnsubscribe); err != nil {
		return err
	}
	for _, topic := range removed {
		delete(f.topics, topic)
	}
	if err := sendTopics(ctx, added, f.pubsub.Subscribe, f.pubsub.PSubscribe); err != nil {
		return err
	}
	if err := f.pubsub.Ping(ctx, confirmation); err != nil {
		return err
	}
	select {
	case err := <-f.confirmed:
		for i := 0; i < len(added) && err == nil; i++ {
			f.topics[added[i]] = true
		}
		return err
	case <-f.ended:
		return f.cause
	case <-ctx.Done():
		return ctx.Err()
	}
}

func sendTopics(ctx context.Context, topics []command.Topic, forChannels, forPatterns func(context.Context, ...string) error) (err error) {
	var channels, patterns []string
	for _, topic := range topics {
		if topic.Pattern {
			patterns = append(patterns, topic.Name)
		} else {
			channels = append(channels, topic.Name)
		}
	}
	if len(channels) > 0 {
		err = forChannels(ctx, channels...)
	}
	if len(patterns) > 0 && err == nil {
		err = forPatterns(ctx, patterns...)
	}
	return err
}

// receive delivers messages until the connection ends.
func (f *feed) receive(e *Engine) {
	defer e.checkSoon()
	defer close(f.ended)
	var refused error
	for {
		event, err := f.pubsub.Receive(context.Background())
		var refusal redis.Error
		if errors.As(err, &refusal) && !strings.Contains(err.Error(), "'ping'") { // without pings nothing is confirmed
			refused = refusal
		} else if err != nil {
			f.cause = err
			return
		}
		switch event := event.(type) {
		case *redis.Message:
			topic := command.Topic{Name: event.Channel}
			if event.Pattern != "" {
				topic = command.Topic{Name: event.Pattern, Pattern: true}
			}
			e.config.Hub.DeliverTo(topic, []byte(event.Channel), []byte(event.Payload))
		case *redis.Pong:
			if event.Payload == confirmation {
				f.confirmed <- refused
				refused = nil
			}
		}
	}
}
