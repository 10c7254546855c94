package command

import "sync"

// clientState is a connection's name and subscriptions.
type clientState struct {
	subscriber *subscriber // nil until the first subscription
	tracking   bool

	mu      sync.Mutex // only the connection's own goroutine writes, so it reads without this
	profile clientProfile
}

// clientProfile is what other connections see in CLIENT LIST.
type clientProfile struct {
	name, library, libraryVersion string
	db                            int
	resp3                         bool
	subscriptions                 [topicKinds]int
}

func (c *clientProfile) subscribed() bool { return c.subscriptions != [topicKinds]int{} }

func (c *clientState) subscribed() bool { return c.profile.subscribed() }

func (c *clientState) update(change func(*clientProfile)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.profile)
}

func (c *clientState) snapshot() clientProfile {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.profile
}

// closeClient ends the connection's subscriptions.
func (s *Session) closeClient() {
	if listener := s.client.subscriber; listener != nil {
		s.frontend.Hub.unsubscribe(listener, append(listener.list(channelTopic), listener.list(patternTopic)...))
		s.client.subscriber = nil
		s.client.update(func(p *clientProfile) { p.subscriptions = [topicKinds]int{} })
	}
}
