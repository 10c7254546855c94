package peer

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// A frame is a four-byte length, then that many bytes.
const (
	lengthBytes     = 4
	readStepBytes   = 1 << 20
	keptBufferBytes = 4 << 20
	maxUnsentBytes  = 512 << 20
)

// ReadFrame reads a frame into buffer's memory, which grows only as bytes arrive.
func ReadFrame(r io.Reader, buffer []byte, limit int) ([]byte, error) {
	if cap(buffer) > keptBufferBytes {
		buffer = nil
	}
	buffer = slices.Grow(buffer[:0], lengthBytes)[:lengthBytes]
	if _, err := io.ReadFull(r, buffer); err != nil {
		return nil, err
	}
	length := int(binary.LittleEndian.Uint32(buffer))
	if length > limit {
		return nil, fmt.Errorf("a peer's message has %d bytes, and the limit is %d", length, limit)
	}
	for buffer = buffer[:0]; len(buffer) < length; {
		start, step := len(buffer), min(length-len(buffer), max(readStepBytes, len(buffer)))
		buffer = slices.Grow(buffer, step)[:start+step]
		if _, err := io.ReadFull(r, buffer[start:]); err != nil {
			return nil, err
		}
	}
	return buffer, nil
}

// ReadJSON reads a frame that holds JSON, and nothing beyond it.
func ReadJSON[Message any](r io.Reader, limit int) (message Message, err error) {
	frame, err := ReadFrame(r, nil, limit)
	if err == nil {
		err = json.Unmarshal(frame, &message)
	}
	return message, err
}

// WriteJSON writes a message as a frame.
func WriteJSON[Message any](w io.Writer, message Message) error {
	encoded, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(encoded))), encoded...))
	}
	return err
}

// Sender writes frames from many goroutines, none of which waits. Those that gather during one
// write go out together in the next. A failure closes the connection.
type Sender struct {
	conn net.Conn
	wake chan struct{}

	mu     sync.Mutex
	unsent []byte
	closed bool
}

// NewSender starts a sender, which gives up on a write that takes longer than timeout.
func NewSender(conn net.Conn, timeout time.Duration) *Sender {
	s := &Sender{conn: conn, wake: make(chan struct{}, 1)}
	go s.write(timeout)
	return s
}

// Send queues the frame that encode appends.
func (s *Sender) Send(encode func(dst []byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	start := len(s.unsent)
	s.unsent = encode(append(s.unsent, 0, 0, 0, 0))
	binary.LittleEndian.PutUint32(s.unsent[start:], uint32(len(s.unsent)-start-lengthBytes))
	if start == 0 {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	} else if start > maxUnsentBytes {
		s.close()
	}
}

func (s *Sender) write(timeout time.Duration) {
	var sending []byte
	for range s.wake {
		if cap(sending) > keptBufferBytes {
			sending = nil
		}
		s.mu.Lock()
		sending, s.unsent = s.unsent, sending[:0]
		s.mu.Unlock()
		_ = s.conn.SetWriteDeadline(time.Now().Add(timeout)) // the write reports a closed connection
		if _, err := s.conn.Write(sending); err != nil {
			s.Close()
		}
	}
}

// Close drops what is unsent, and closes the connection.
func (s *Sender) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.close()
}

func (s *Sender) close() {
	if !s.closed {
		s.closed, s.unsent = true, nil
		close(s.wake)
		go func() { _ = s.conn.Close() }() // closing TLS can wait on the network
	}
}
