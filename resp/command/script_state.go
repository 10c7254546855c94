package command

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"sluice/lua/vm"
	"sluice/resp"
	"sluice/store"
)

// scriptState is what an Executor keeps between scripts. It is the vm.Host of each run.
type scriptState struct {
	machine    *vm.Machine // see lua
	keys, argv *vm.Table
	cache      scriptCache
	wanted     scriptSHA

	scriptRun

	// For the command that the script is calling.
	args    resp.Command
	numbers []byte // the text of those of args that were numbers
	replies resp.Writer
}

// scriptRun is the script being run, and what its commands displace in the Context.
type scriptRun struct {
	c        *Context
	keyCount int
	readOnly bool
	logLines int

	evalSpec   *Spec
	evalArgs   resp.Command
	out        *resp.Writer
	replyStart int
	db         store.Space
	nested     bool
}

// lua returns the machine, which is made for the first script.
func (s *scriptState) lua() *vm.Machine {
	if s.machine == nil {
		s.machine = vm.New(vm.Config{MaxBytes: maxScriptMemoryBytes, Caught: caughtError, Install: func(m *vm.Machine) {
			s.keys, s.argv = m.DefineInput("KEYS"), m.DefineInput("ARGV")
			m.DefineLibrary("redis", s.redisLibrary())
		}})
	}
	return s.machine
}

func (s *scriptState) run(c *Context, compiled *script, keyCount int, readOnly bool) {
	if readOnly && compiled.hasShebang && !compiled.noWrites {
		c.Out.Error("ERR Can not execute a script with write flag using *_ro command.")
		return
	}
	s.scriptRun = scriptRun{
		c: c, keyCount: keyCount, readOnly: readOnly || compiled.noWrites,
		evalSpec: c.Spec, evalArgs: c.Args, out: c.Out, replyStart: c.replyStart, db: c.DB, nested: c.Nested,
	}
	start := len(c.Out.Buf)
	c.Out, c.replyStart, c.Nested, s.replies.RESP3 = &s.replies, 0, true, false
	err := s.machine.Run(compiled.program, s, c.Deadline)
	c.Spec, c.Args, c.Out, c.replyStart, c.DB, c.Nested = s.evalSpec, s.evalArgs, s.out, s.replyStart, s.db, s.nested
	s.scriptRun = scriptRun{}
	if !c.Nested {
		c.scriptWriteBytes = 0
	}
	if cap(s.replies.Buf) > maxScriptBufferBytes || cap(s.args)*argOverheadBytes > maxScriptBufferBytes {
		s.replies, s.args, s.numbers = resp.Writer{}, nil, nil
	}
	if err != nil {
		c.Tally.ScriptErrors++
		c.Out.Buf = c.Out.Buf[:start]
		c.Out.Error(scriptFailure(compiled, err))
	}
}

func scriptFailure(compiled *script, err error) string {
	failure, ok := errors.AsType[*vm.Error](err)
	if !ok || failure.Internal {
		slog.Error("a script met a bug in sluice", "script", string(compiled.sha[:]), "error", err)
	}
	if !ok || failure.Source == "" {
		return err.Error()
	}
	return fmt.Sprintf("%s script: %s, on %s:%d.", failure.Message, compiled.sha[:], clipScriptError(failure.Source), failure.Line)
}

// Begin sets KEYS and ARGV.
func (s *scriptState) Begin() {
	words := s.evalArgs[firstScriptKey:]
	keys, argv := s.machine.Refill(s.keys, s.keyCount), s.machine.Refill(s.argv, len(words)-s.keyCount)
	for i := range keys {
		keys[i] = vm.Borrow(words[i])
	}
	for i := range argv {
		argv[i] = vm.Borrow(words[s.keyCount+i])
	}
}

// End writes the script's reply.
func (s *scriptState) End(result vm.Value) { s.writeValue(result, 0) }

// Describe returns the error reply for a value that the script raised.
func (s *scriptState) Describe(thrown vm.Value) string {
	if thrown.Kind() != vm.KindTable {
		return "ERR " + clipScriptError(thrown.String())
	}
	if text := thrown.Table().Field("err"); text.IsText() {
		return clipScriptError(text.String())
	}
	return "ERR unknown error"
}

// caughtError makes pcall return the text of an error table, as it does in Redis.
func caughtError(thrown vm.Value) vm.Value {
	if thrown.Kind() == vm.KindTable && thrown.Table().Field("err").IsText() {
		return thrown.Table().Field("err")
	}
	return thrown
}

// clipScriptError bounds a script's text for a one-line reply, which in Redis ends at a zero byte.
func clipScriptError(text string) string {
	text, _, _ = strings.Cut(text[:min(len(text), maxScriptErrorBytes)], "\x00")
	return text
}
