package command_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"sluice/internal/inprocess"
	"sluice/internal/testbed"
	"sluice/resp"
	"sluice/resp/command"
)

func expectNext(t *testing.T, c *testbed.Client, want string) testbed.Reply {
	t.Helper()
	got, err := c.Receive()
	testbed.Check(t, err)
	if got.String() != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	return got
}

func TestMessagesReachSubscribersInTheirProtocol(t *testing.T) {
	addr := inprocess.Start(t, inprocess.Options{})
	publisher, old, modern := testbed.Dial(t, addr), testbed.Dial(t, addr), testbed.Dial(t, addr)
	old.Expect("SUBSCRIBE news sport", "[subscribe news 1]")
	expectNext(t, old, "[subscribe sport 2]")
	old.Expect("PSUBSCRIBE n[a-f]*", "[psubscribe n[a-f]* 3]")
	modern.Must("HELLO", "3")
	modern.Expect("SUBSCRIBE news", "[subscribe news 1]")

	publisher.Expect("PUBLISH weather rain", "0")
	publisher.Expect("PUBLISH news hello", "3")
	if expectNext(t, old, "[message news hello]").Kind != resp.KindArray || expectNext(t, modern, "[message news hello]").Kind != resp.KindPush {
		t.Error("a message came in the wrong protocol")
	}
	expectNext(t, old, "[pmessage n[a-f]* news hello]")
	old.Expect("UNSUBSCRIBE sport sport", "[unsubscribe sport 2]")
	expectNext(t, old, "[unsubscribe sport 2]")

	testbed.Check(t, old.Close())
	testbed.Eventually(t, func() error {
		if got := publisher.Must("PUBLISH", "news", "again").Int; got != 1 {
			return fmt.Errorf("%d receivers", got)
		}
		return nil
	})
}

// A RESP2 client would take a message from outside its subscription for a command's reply.
func TestMessagesStayWithinTheirSubscription(t *testing.T) {
	addr := inprocess.Start(t, inprocess.Options{})
	publisher, listener := testbed.Dial(t, addr), testbed.Dial(t, addr)
	var publishing sync.WaitGroup
	defer publishing.Wait()
	defer func() { testbed.Check(t, publisher.Close()) }()
	publishing.Go(func() {
		for err := error(nil); err == nil; {
			_, err = publisher.Call("PUBLISH", "a", "b")
		}
	})
	for i := range 300 {
		listener.Expect("SUBSCRIBE a", "[subscribe a 1]")
		expectNext(t, listener, "[message a b]")
		end, want := "UNSUBSCRIBE", "[unsubscribe a 0]"
		if i%2 == 0 {
			end, want = "RESET", "RESET"
		}
		for reply := listener.Do(end); reply.String() != want; {
			var err error
			reply, err = listener.Receive()
			testbed.Check(t, err)
		}
		listener.Expect("PING", "PONG")
	}
}

func TestASubscriptionPastALimitChangesNothing(t *testing.T) {
	c := testbed.Dial(t, inprocess.Start(t, inprocess.Options{}))
	var names strings.Builder
	for i := range 100_001 {
		names.WriteString(" " + strconv.Itoa(i))
	}
	c.Expect("SUBSCRIBE"+names.String(), "-ERR too many subscriptions...")
	c.Expect("PSUBSCRIBE"+names.String(), "-ERR too many patterns...")
	c.Expect("SUBSCRIBE a "+strings.Repeat("x", 1025), "-ERR a channel's name is at most...")
	c.Expect("PSUBSCRIBE a "+strings.Repeat("x", 257), "-ERR a pattern is at most...")
	c.Expect("PUBLISH "+strings.Repeat("x", 1025)+" a", "-ERR a channel's name is at most...")
	c.Expect("PUBSUB CHANNELS", "[]")
	c.Expect("PUBSUB NUMPAT", "0")
}

func TestTheEngineLearnsOfSubscriptionsAndMayRefuseThem(t *testing.T) {
	hub, changes := command.NewHub(), make(chan string, 10)
	hub.Changed = func(topics []command.Topic) error {
		changes <- fmt.Sprint(topics, hub.Topics())
		if topics[0].Pattern {
			return errors.New("no patterns")
		}
		return nil
	}
	c := testbed.Dial(t, startWithMembers(t, hub, new(changingEngine)))
	c.Expect("SUBSCRIBE a", "[subscribe a 1]")
	c.Expect("PSUBSCRIBE b", "-ERR cannot subscribe: no patterns")
	hub.DeliverTo(command.Topic{Name: "a"}, []byte("a"), []byte("hello"))
	expectNext(t, c, "[message a hello]")
	testbed.Check(t, c.Close())
	for _, want := range []string{
		"[{a false}] map[{a false}:1]", "[{b true}] map[{a false}:1 {b true}:1]", "[{b true}] map[{a false}:1]", "[{a false}] map[]",
	} {
		if got := <-changes; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
