package command

import (
	"math/rand/v2"
	"time"

	"sluice/resp"
	"sluice/resp/server"
	"sluice/store"
)

// One unit in this many is timed, which keeps the clock off the hot path.
const timeOneUnitIn = 16

// Session is one connection's state, on the node that it is connected to.
type Session struct {
	frontend *Frontend
	conn     *server.Conn
	runner   Runner

	db            store.Space
	authenticated bool
	client        clientState
	multi         multiState

	unit    Unit
	calls   []Call // gathered, one for each command
	next    int    // the first of them that is not answered
	context Context
}

// Serve answers the first commands: one Local command, or as many others as make a unit.
func (s *Session) Serve(commands []resp.Command, out *resp.Writer) int {
	if s.next == len(s.calls) {
		s.gather(commands, out)
	}
	answered := 1
	if s.next == len(s.calls) {
		s.runAlone(commands[0], out)
	} else {
		answered = s.run(s.calls[s.next:], out)
		if s.next += answered; s.next == len(s.calls) {
			clear(s.calls) // so that an idle connection pins no buffer
			s.multi.recycle()
		}
	}
	return answered
}

// gather turns commands into calls, up to the first whose effect on the session must wait for
// those before it, or whose reply the session needs.
func (s *Session) gather(commands []resp.Command, out *resp.Writer) {
	s.calls, s.next = s.calls[:0], 0
	size := 0
	for _, args := range commands[:min(len(commands), maxUnitCalls)] {
		spec, problem := s.resolve(args, out)
		call := Call{DB: s.db}
		switch {
		case spec == nil:
			call.Reply = s.reject(args, problem)
		case s.multi.open && !spec.Is(Unqueued):
			call.Reply = s.queue(spec, args)
		case spec == multiSpec:
			call.Reply = s.begin()
		case spec == execSpec && s.multi.plain():
			call = s.takeTransaction(out)
			size += s.multi.takenBytes
		case spec.Is(Local | Unqueued):
			return
		default:
			call.Spec, call.Args = spec, args
			for _, arg := range args {
				size += len(arg)
			}
		}
		if s.calls = append(s.calls, call); size > maxUnitArgBytes {
			return
		}
	}
}

// resolve adds the checks that depend on the connection to Resolve.
func (s *Session) resolve(args resp.Command, out *resp.Writer) (*Spec, string) {
	spec, problem := Resolve(args)
	switch {
	case spec == nil:
		return nil, problem
	case !s.authenticated && !spec.Is(NoAuth):
		return nil, errNoAuth
	case s.multi.open && spec.Is(NoMulti):
		return nil, "ERR Command not allowed inside a transaction"
	case !out.RESP3 && !spec.Is(Subscribed) && s.client.subscribed():
		return nil, "ERR Can't execute '" + spec.Name +
			"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
	}
	return spec, ""
}

// runAlone runs a command that gather stopped at.
func (s *Session) runAlone(args resp.Command, out *resp.Writer) {
	switch spec, _ := Resolve(args); spec {
	case watchSpec:
		s.watch(args, out)
	case execSpec:
		s.exec(out)
	default:
		s.runLocal(spec, args, out)
	}
}

func (s *Session) runLocal(spec *Spec, args resp.Command, out *resp.Writer) {
	s.context = Context{Spec: spec, Args: args, Out: out, DB: s.db, Session: s, replyStart: len(out.Buf)}
	spec.Run(&s.context)
	s.db, s.context = s.context.DB, Context{}
}

// run hands calls to the engine, unless the first needs none, and returns how many are answered.
func (s *Session) run(calls []Call, out *resp.Writer) int {
	known := 0
	for ; known < len(calls) && calls[known].Spec == nil; known++ {
		out.Raw(calls[known].Reply)
	}
	if known == len(calls) {
		return known
	}
	s.unit.Calls, s.unit.Out = calls[known:], out
	if rand.Uint32()%timeOneUnitIn != 0 {
		return known + s.runner.Run(&s.unit)
	}
	started := time.Now()
	ran := s.runner.Run(&s.unit)
	s.frontend.Observer.Served(time.Since(started))
	return known + ran
}

// Close releases what the connection holds.
func (s *Session) Close() {
	s.endTransaction()
	s.closeClient()
	s.runner.Close()
}

func encodeError(text string) []byte {
	var w resp.Writer
	w.Error(text)
	return w.Buf
}
