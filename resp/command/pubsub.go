package command

import (
	"maps"
	"slices"
	"strings"

	"sluice/resp"
)

func init() {
	const subscribing = Local | NoScript | NoMulti | Subscribed
	register("pubsub",
		&Spec{
			Name: "publish", Arity: 3, Flags: Write, Run: publish,
			Syntax: "channel message", Summary: "Sends a message to a channel's subscribers on every node.",
		},
		&Spec{
			Name: "subscribe", Arity: -2, Flags: subscribing, Run: channelTopic.subscribe,
			Syntax: "channel [channel ...]", Summary: "Listens to channels.",
		},
		&Spec{
			Name: "psubscribe", Arity: -2, Flags: subscribing, Run: patternTopic.subscribe,
			Syntax: "pattern [pattern ...]", Summary: "Listens to the channels that match patterns.",
		},
		&Spec{
			Name: "unsubscribe", Arity: -1, Flags: subscribing, Run: channelTopic.unsubscribe,
			Syntax: "[channel [channel ...]]", Summary: "Stops listening to channels.",
		},
		&Spec{
			Name: "punsubscribe", Arity: -1, Flags: subscribing, Run: patternTopic.unsubscribe,
			Syntax: "[pattern [pattern ...]]", Summary: "Stops listening to patterns.",
		},
		container("pubsub", "Describes this node's subscriptions.", Local|NoScript,
			&Spec{Name: "channels", Arity: -2, Run: pubsubChannels, Syntax: "[pattern]", Summary: "Lists the channels with subscribers."},
			&Spec{Name: "numsub", Arity: -2, Run: pubsubNumSub, Syntax: "[channel [channel ...]]", Summary: "Counts each channel's subscribers."},
			&Spec{Name: "numpat", Arity: 2, Run: pubsubNumPat, Summary: "Counts the patterns with subscribers."},
		),
	)
}

func publish(c *Context) {
	if len(c.Args[1]) > maxChannelBytes {
		c.Out.Error(errChannelTooLong)
		return
	}
	c.Out.Int(int64(c.Executor.Publish(c.Args[1], c.Args[2])))
}

func (s *Session) listener(out *resp.Writer) *subscriber {
	if s.client.subscriber == nil {
		s.client.subscriber = &subscriber{conn: s.conn, resp3: out.RESP3, topics: [topicKinds]map[string]struct{}{{}, {}}}
	}
	return s.client.subscriber
}

// subscribe takes all of its topics or none.
func (kind topicKind) subscribe(c *Context) {
	s, start := c.Session, len(c.Out.Buf)
	hub, listener := s.frontend.Hub, s.listener(c.Out)
	var added []Topic
	problem := ""
	for _, name := range c.Args[1:] {
		topic := kind.named(string(name))
		if !listener.has(topic) {
			if problem = hub.subscribe(listener, topic); problem != "" {
				break
			}
			added = append(added, topic)
		}
		confirmSubscription(c, &topic, listener.count())
	}
	if problem == "" {
		if err := hub.report(added); err != nil {
			problem = "ERR cannot subscribe: " + strings.TrimPrefix(err.Error(), "ERR ")
		}
	}
	if problem != "" {
		hub.unsubscribe(listener, added)
		if listener.count() == 0 {
			s.conn.TakePushes(c.Out) // to drop them: this client expects no message
		}
		c.Out.Buf = c.Out.Buf[:start]
		c.Out.Error(problem)
	}
	s.client.update(func(p *clientProfile) { p.subscriptions[kind] = len(listener.topics[kind]) })
	s.frontend.announceLeaders()
}

func (kind topicKind) unsubscribe(c *Context) {
	s, listener := c.Session, c.Session.listener(c.Out)
	var named []Topic
	for _, name := range c.Args[1:] {
		named = append(named, kind.named(string(name)))
	}
	if named == nil {
		named = listener.list(kind)
	}
	count, ended := listener.count(), map[Topic]bool{}
	for _, topic := range named {
		if listener.has(topic) {
			ended[topic] = true
		}
	}
	s.frontend.Hub.unsubscribe(listener, slices.Collect(maps.Keys(ended)))
	s.client.update(func(p *clientProfile) { p.subscriptions[kind] = len(listener.topics[kind]) })
	s.conn.TakePushes(c.Out)

	if named == nil {
		confirmSubscription(c, nil, count)
	}
	for _, topic := range named {
		if ended[topic] {
			ended[topic] = false
			count--
		}
		confirmSubscription(c, &topic, count)
	}
}

// confirmSubscription reports one change, or with no topic that there was nothing to change.
func confirmSubscription(c *Context, topic *Topic, count int) {
	c.Out.Push(3)
	c.Out.BulkString(c.Spec.Name)
	if topic == nil {
		c.Out.Null()
	} else {
		c.Out.BulkString(topic.Name)
	}
	c.Out.Int(int64(count))
}

func pubsubChannels(c *Context) {
	pattern := []byte("*")
	if len(c.Args) > 2 {
		pattern = c.Args[2]
	}
	switch {
	case len(c.Args) > 3:
		c.Out.Error(wrongArity(c.Spec))
	case len(pattern) > maxPatternBytes:
		c.Out.Error(errPatternTooLong)
	default:
		names := slices.DeleteFunc(c.Session.frontend.Hub.channels(), func(name string) bool { return !matchGlob(pattern, []byte(name)) })
		slices.Sort(names)
		c.Out.Strings(names...)
	}
}

func pubsubNumSub(c *Context) {
	c.Out.Array(2 * len(c.Args[2:]))
	for _, channel := range c.Args[2:] {
		c.Out.Bulk(channel)
		c.Out.Int(int64(c.Session.frontend.Hub.Subscribers(channelTopic.named(string(channel)))))
	}
}

func pubsubNumPat(c *Context) { c.Out.Int(int64(c.Session.frontend.Hub.topicCount(patternTopic))) }
