package command

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"

	"sluice/lua/vm"
	"sluice/resp"
)

var scriptLogLevels = [...]slog.Level{slog.LevelDebug, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn}

// redisLibrary is the table that scripts know as redis.
func (s *scriptState) redisLibrary() vm.Library {
	return vm.Library{
		"call":          vm.Func(func(m *vm.Machine, args []vm.Value) vm.Value { return s.call(m, args, true) }),
		"pcall":         vm.Func(func(m *vm.Machine, args []vm.Value) vm.Value { return s.call(m, args, false) }),
		"error_reply":   vm.Func(luaErrorReply),
		"status_reply":  vm.Func(luaStatusReply),
		"sha1hex":       vm.Func(luaSHA1),
		"log":           vm.Proc(s.log),
		"setresp":       vm.Proc(s.setProtocol),
		"acl_check_cmd": vm.Func(s.checkCommand),

		// Every write is replicated, and there is no debugger.
		"replicate_commands": vm.Func(func(*vm.Machine, []vm.Value) vm.Value { return vm.True }),
		"set_repl":           vm.Proc(luaSetReplication),
		"breakpoint":         vm.Func(func(*vm.Machine, []vm.Value) vm.Value { return vm.False }),
		"debug":              vm.Proc(func(*vm.Machine, []vm.Value) {}),

		"LOG_DEBUG": vm.Number(0), "LOG_VERBOSE": vm.Number(1), "LOG_NOTICE": vm.Number(2), "LOG_WARNING": vm.Number(3),
		"REPL_NONE": vm.Number(0), "REPL_AOF": vm.Number(1), "REPL_SLAVE": vm.Number(2), "REPL_REPLICA": vm.Number(2),
		"REPL_ALL": vm.Number(3),

		"REDIS_VERSION": vm.String(redisVersion), "REDIS_VERSION_NUM": vm.Number(0x08_08_00),
	}
}

func throwError(m *vm.Machine, text string) { m.Throw(wrapInTable(m, "err", vm.String(text))) }

// call is redis.call if it is to raise errors, and else redis.pcall.
func (s *scriptState) call(m *vm.Machine, args []vm.Value, raise bool) vm.Value {
	s.replies.Reset()
	if spec, problem := s.prepare(args); spec == nil {
		s.replies.Error(problem)
	} else if spec.Is(Write) || spec.Name == "publish" {
		s.write(spec)
	} else {
		s.c.invoke(spec, s.args)
	}
	clear(s.args)
	result, _ := readValue(m, s.replies.Buf, s.replies.RESP3)
	if raise && resp.Kind(s.replies.Buf[0]) == resp.KindError {
		m.Throw(result)
	}
	return result
}

// prepare sets s.args and finds their command, or returns the text of an error reply.
func (s *scriptState) prepare(args []vm.Value) (*Spec, string) {
	if problem := s.convertArgs(args); problem != "" {
		return nil, problem
	}
	spec, problem := Resolve(s.args)
	switch {
	case spec == nil && isArityError(problem):
		return nil, "ERR Wrong number of args calling Redis command from script"
	case spec == nil:
		return nil, fmt.Sprintf("ERR Unknown Redis command called from script: '%s'", clip(s.args[0]))
	case spec.Is(NoScript):
		return nil, "ERR This Redis command is not allowed from script"
	}
	return spec, ""
}

func isArityError(problem string) bool { return strings.HasPrefix(problem, "ERR wrong number") }

func (s *scriptState) convertArgs(args []vm.Value) (problem string) {
	s.args, s.numbers = s.args[:0], s.numbers[:0]
	if len(args) == 0 {
		return "ERR Please specify at least one argument for this redis lib call"
	}
	total := 0
	for _, arg := range args {
		var word []byte
		switch arg.Kind() {
		case vm.KindString:
			word = arg.Bytes()
		case vm.KindNumber:
			start := len(s.numbers)
			s.numbers = appendNumberArg(s.numbers, arg)
			word = s.numbers[start:len(s.numbers):len(s.numbers)]
		default:
			return "ERR Lua redis lib command arguments must be strings or integers"
		}
		if total += len(word); len(word) > resp.MaxArgumentBytes || total > resp.MaxCommandBytes {
			return "ERR a command's arguments may have 16 MB each and 64 MB in all"
		}
		s.args = append(s.args, word)
	}
	return ""
}

// appendNumberArg keeps every digit, unlike tostring.
func appendNumberArg(buf []byte, number vm.Value) []byte {
	switch n := number.Float(); {
	case n == 0:
		return append(buf, '0')
	case math.IsNaN(n):
		return append(buf, number.String()...)
	default:
		return resp.AppendDouble(buf, n)
	}
}

// write runs a command that changes state, within the budget for writes.
func (s *scriptState) write(spec *Spec) {
	c := s.c
	if s.readOnly {
		c.Out.Error("ERR Write commands are not allowed from read-only scripts.")
		return
	}
	size := scriptWriteOverhead
	for _, word := range s.args {
		size += len(word)
	}
	if spec.Name == "flushall" || spec.Name == "flushdb" {
		size += scriptFlushOverhead
	}
	if c.scriptWriteBytes+size > maxScriptWriteBytes {
		s.machine.Abort(fmt.Sprintf("script exceeded its write budget of %d MiB", maxScriptWriteBytes>>20))
	}
	before := c.Store.OpenBytes()
	c.invoke(spec, s.args)
	c.scriptWriteBytes += max(size, c.Store.OpenBytes()-before)
}

func (s *scriptState) checkCommand(m *vm.Machine, args []vm.Value) vm.Value {
	if problem := s.convertArgs(args); problem != "" {
		throwError(m, problem)
	}
	if spec, problem := Resolve(s.args); isArityError(problem) {
		throwError(m, "ERR Wrong number of args for redis.acl_check_cmd()")
	} else if spec == nil {
		throwError(m, "ERR Invalid command passed to redis.acl_check_cmd()")
	}
	return vm.True
}

const errReplyArguments = "ERR wrong number or type of arguments"

func luaErrorReply(m *vm.Machine, args []vm.Value) vm.Value {
	text := errReplyArguments
	if len(args) == 1 && args[0].Kind() == vm.KindString {
		code, message, hasCode := strings.Cut(strings.TrimPrefix(clipScriptError(args[0].Str()), "-"), " ")
		if !hasCode {
			code, message = "ERR", code
		}
		text = code + " " + strings.Trim(message, "\r\n")
		m.Charge(len(text))
	}
	return wrapInTable(m, "err", vm.String(text))
}

func luaStatusReply(m *vm.Machine, args []vm.Value) vm.Value {
	if len(args) != 1 || args[0].Kind() != vm.KindString {
		return wrapInTable(m, "err", vm.String(errReplyArguments))
	}
	return wrapInTable(m, "ok", args[0])
}

func luaSHA1(m *vm.Machine, args []vm.Value) vm.Value {
	if len(args) != 1 {
		throwError(m, "ERR wrong number of arguments")
	}
	var text []byte
	if args[0].IsText() {
		text = vm.String(args[0].String()).Bytes()
	}
	sha := hashScript(text)
	return m.NewString(sha[:])
}

// soleInteger reads the one argument of the function of that name. What is no number counts as 0.
func soleInteger(m *vm.Machine, args []vm.Value, name string) int64 {
	if len(args) != 1 {
		throwError(m, "ERR redis."+name+"() requires one argument.")
	}
	n, _ := args[0].ToNumber()
	return vm.Truncate(n)
}

func (s *scriptState) setProtocol(m *vm.Machine, args []vm.Value) {
	version := soleInteger(m, args, "setresp")
	if version != 2 && version != 3 {
		throwError(m, "ERR RESP version must be 2 or 3.")
	}
	s.replies.RESP3 = version == 3
}

func luaSetReplication(m *vm.Machine, args []vm.Value) {
	if flags := soleInteger(m, args, "set_repl"); flags < 0 || flags > 3 {
		throwError(m, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
}

func (s *scriptState) log(m *vm.Machine, args []vm.Value) {
	if len(args) < 2 {
		throwError(m, "ERR redis.log() requires two arguments or more.")
	}
	n, ok := args[0].ToNumber()
	if !ok {
		throwError(m, "ERR First argument must be a number (log level).")
	}
	level := vm.Truncate(n)
	if level < 0 || level >= int64(len(scriptLogLevels)) {
		throwError(m, "ERR Invalid log level.")
	}
	if s.logLines == maxScriptLogLines || !slog.Default().Enabled(context.Background(), scriptLogLevels[level]) {
		return
	}
	s.logLines++
	var line []byte
	for _, arg := range args[1:] {
		if room := maxScriptLogBytes - len(line); arg.IsText() && room > 0 {
			line = append(append(line, ' '), arg.String()[:min(len(arg.String()), room)]...)
		}
	}
	slog.Log(context.Background(), scriptLogLevels[level], "script log", "text", strings.TrimPrefix(string(line), " "))
}
