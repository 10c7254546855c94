package command

// clientState is a connection's name and subscriptions.
type clientState struct{}

func (c *clientState) subscribed() bool { return false }

func (s *Session) closeClient() {}
