package cluster

import (
	"maps"
	"math"
	"slices"

	"sluice/cluster/replica"
	"sluice/internal/codec"
	"sluice/resp/command"
)

// Published messages travel in batches, and each node delivers them as it applies. Followers tell
// the leader what they subscribe to only so that PUBLISH can count the whole cluster.

type interest struct{ channels, patterns map[string]int }

func (n *Node) deliver(index uint64, channel, message []byte) {
	if index > n.replayedUntil.Load() {
		n.config.Hub.Deliver(channel, message)
	}
}

func (n *Node) receivers(channel []byte) int {
	count := n.config.Hub.Receivers(channel)
	n.followers.mu.Lock()
	defer n.followers.mu.Unlock()
	for _, f := range n.followers.byBoot {
		count += f.interest.channels[string(channel)]
		for pattern, subscribers := range f.interest.patterns {
			if (command.Topic{Name: pattern, Pattern: true}).Matches(channel) {
				count += subscribers
			}
		}
	}
	return count
}

// announceInterest never fails a subscription: the next link announces everything anew.
func (n *Node) announceInterest(topics []command.Topic) error {
	if l := n.forwarder.link.Load(); l != nil {
		<-n.sendInterest(l, topics)
	}
	return nil
}

func (n *Node) announceAllInterest(l *link) {
	n.sendInterest(l, slices.Collect(maps.Keys(n.config.Hub.Topics())))
}

// sendInterest returns a channel that is closed when the leader has the counts, or the link breaks.
func (n *Node) sendInterest(l *link, topics []command.Topic) <-chan struct{} {
	done := make(chan struct{})
	t := &replica.Ticket{
		ID: n.forwarder.nextID(), Deadline: n.source.Uptime() + n.config.callTimeout().Microseconds(),
		Done: func(replica.Verdict) { close(done) },
	}
	sent := l.request(t, interestFrame, func(dst []byte) []byte {
		for _, topic := range topics { // counted under the link's lock, so that the last word is the latest
			dst = codec.AppendBytes(codec.AppendBool(dst, topic.Pattern), []byte(topic.Name))
			dst = codec.AppendCount(dst, n.config.Hub.Subscribers(topic))
		}
		return dst
	})
	if !sent {
		close(done)
	}
	return done
}

func (all *followers) readInterest(f *follower, in *codec.Reader) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if f.interest.channels == nil {
		f.interest = interest{channels: map[string]int{}, patterns: map[string]int{}}
	}
	for in.More() {
		counts := f.interest.channels
		if in.Bool() {
			counts = f.interest.patterns
		}
		if name, subscribers := string(in.Bytes()), in.Count(math.MaxInt32); subscribers > 0 {
			counts[name] = subscribers
		} else {
			delete(counts, name)
		}
	}
}

func (all *followers) forgetInterest(f *follower) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f.interest = interest{}
}
