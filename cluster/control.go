package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"sluice/cluster/disk"
	"sluice/cluster/peer"
)

// A control connection carries requests and responses in JSON, one at a time.
type ask string

const (
	askInfo   ask = "info"
	askReport ask = "report"

	// Only the leader does these.
	askLeading  ask = "leading"
	askAdmit    ask = "admit"
	askRemove   ask = "remove"
	askTransfer ask = "transfer"
	askBackup   ask = "backup" // the response is followed by the snapshot
)

type request struct {
	Ask      ask
	Member   disk.Member `json:",omitzero"`
	CaughtUp bool        `json:",omitzero"`
}

type response struct {
	Refusal string `json:",omitzero"`
	// Again says to ask again: at Leader if that is set, else later.
	Again  bool   `json:",omitzero"`
	Leader string `json:",omitzero"`

	Info   nodeInfo `json:",omitzero"`
	Report []byte   `json:",omitzero"`
	Size   int64    `json:",omitzero"`
}

var errAgain = errors.New("the cluster has no leader")

func refused(err error) bool {
	_, is := errors.AsType[*peer.RefusedError](err)
	return is
}

func exchange(ctx context.Context, conn net.Conn, ask request) (answer response, err error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = peer.WriteJSON(conn, ask); err == nil {
		answer, err = peer.ReadJSON[response](conn, maxControlBytes)
	}
	if !stop() {
		return answer, fmt.Errorf("no answer: %w", ctx.Err())
	}
	if err == nil && answer.Refusal != "" {
		err = &peer.RefusedError{Reason: answer.Refusal}
	}
	return answer, err
}

func dialAndAsk(ctx context.Context, credentials *peer.Credentials, address string, ask request) (net.Conn, response, error) {
	conn, err := credentials.Connect(ctx, address, peer.Hello{Purpose: peer.Control})
	if err != nil {
		return nil, response{}, err
	}
	answer, err := exchange(ctx, conn, ask)
	if err != nil {
		_ = conn.Close()
	}
	return conn, answer, err
}

// call asks one node, on a connection of its own.
func call(ctx context.Context, credentials *peer.Credentials, address string, ask request) (response, error) {
	conn, answer, err := dialAndAsk(ctx, credentials, address, ask)
	if err == nil {
		_ = conn.Close()
	}
	return answer, err
}

// askLeader finds the leader from any node's address, and leaves the connection to it open.
func askLeader(ctx context.Context, credentials *peer.Credentials, start string, ask request) (net.Conn, response, error) {
	for address := start; ; {
		conn, answer, err := dialAndAsk(ctx, credentials, address, ask)
		if err == nil && !answer.Again || err != nil && (address == start || conn != nil || refused(err)) {
			return conn, answer, err
		}
		if err == nil {
			_ = conn.Close()
		}
		if address = answer.Leader; address == "" {
			address = start
		}
		if !sleep(ctx, retryInterval, nil) {
			return nil, answer, errAgain
		}
	}
}

func (n *Node) serveControl(conn net.Conn) {
	for {
		_ = conn.SetReadDeadline(time.Now().Add(controlIdleTime)) // the read reports a closed connection
		ask, err := peer.ReadJSON[request](conn, maxControlBytes)
		if err != nil {
			return
		}
		c := n.consensus.Load()
		var answer response
		switch {
		case ask.Ask == askInfo:
			answer.Info = *n.info()
		case ask.Ask == askReport:
			if n.config.Report != nil {
				answer.Report = n.config.Report()
			}
		case c == nil || !c.leads():
			err = errAgain
		case ask.Ask == askBackup:
			if err = n.sendBackup(c, conn); err == nil {
				return
			}
		default:
			err = n.change(c, ask)
			answer.Info = *n.info()
		}
		if errors.Is(err, errAgain) {
			answer.Again = true
			if c != nil {
				leader, _ := n.leader(c)
				answer.Leader = leader.Address
			}
		} else if err != nil {
			answer.Refusal = err.Error()
		}
		if peer.WriteJSON(conn, answer) != nil {
			return
		}
	}
}

func (n *Node) change(c *consensus, ask request) error {
	switch ask.Ask {
	case askLeading:
		return nil
	case askAdmit:
		return n.admit(c, ask.Member, ask.CaughtUp)
	case askRemove:
		return n.remove(c, ask.Member.Address)
	case askTransfer:
		return n.transfer(c, ask.Member.Address)
	}
	return fmt.Errorf("unknown request %q", ask.Ask)
}
