package server

// Conn is a client's connection.
type Conn struct{}

// CloseAfterReplies ends the connection once what has been answered is sent. Only Serve calls it.
func (c *Conn) CloseAfterReplies() {}
