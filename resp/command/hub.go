package command

// Hub delivers published messages to this node's subscribers.
type Hub struct{}

// NewHub returns a hub with no subscribers.
func NewHub() *Hub { return &Hub{} }

// Deliver sends a message to this node's subscribers without blocking, and returns their number.
func (h *Hub) Deliver(channel, message []byte) int { return 0 }

// Receivers counts those to whom Deliver would send.
func (h *Hub) Receivers(channel []byte) int { return 0 }
