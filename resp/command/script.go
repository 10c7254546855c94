package command

import (
	"sluice/resp"
	"sluice/store"
)

const errNoScript = "NOSCRIPT No matching script. Please use EVAL."

func init() {
	evaluator := func(name, source, summary string, run func(*Context)) *Spec {
		return &Spec{
			Name: name, Arity: -3, Flags: Slow | NoScript, Keys: Keys{Find: scriptKeys, Guess: appendScriptKeys}, Run: run,
			Syntax: source + " numkeys [key ...] [arg ...]", Summary: summary,
		}
	}
	register("scripting",
		evaluator("eval", "script", "Runs a Lua script.", func(c *Context) { c.eval(c.sentScript, false) }),
		evaluator("eval_ro", "script", "Runs a Lua script that may not write.", func(c *Context) { c.eval(c.sentScript, true) }),
		evaluator("evalsha", "sha1", "Runs a known Lua script.", func(c *Context) { c.evalSHA(false) }),
		evaluator("evalsha_ro", "sha1", "Runs a known Lua script that may not write.", func(c *Context) { c.evalSHA(true) }),
		container("script", "Manages the known Lua scripts.", NoScript,
			&Spec{Name: "load", Arity: 3, Flags: Slow, Syntax: "script", Summary: "Stores a script and returns its SHA-1.", Run: scriptLoad},
			&Spec{Name: "exists", Arity: -3, Syntax: "sha1 [sha1 ...]", Summary: "Tells which scripts are known.", Run: scriptExists},
			&Spec{Name: "flush", Arity: -2, Syntax: "[ASYNC|SYNC]", Summary: "Forgets every script.", Run: scriptFlush},
		),
	)
}

// firstScriptKey is the position of the first key in EVAL and its like.
const firstScriptKey = 3

func scriptKeys(args resp.Command) []int { return appendScriptKeys(args, nil) }

func appendScriptKeys(args resp.Command, positions []int) []int {
	if count, ok := resp.ParseInt(args[2]); ok && count <= int64(len(args)-firstScriptKey) {
		for i := range int(count) {
			positions = append(positions, firstScriptKey+i)
		}
	}
	return positions
}

func (c *Context) evalSHA(readOnly bool) {
	if len(c.Args[1]) != len(scriptSHA{}) {
		c.Out.Error(errNoScript)
		return
	}
	c.eval(c.knownScript, readOnly)
}

// eval runs the script that find gives for the first argument. If there is none, find has replied.
func (c *Context) eval(find func(word []byte) *script, readOnly bool) {
	keys, ok := c.integer(c.Args[2])
	switch {
	case !ok:
	case keys > int64(len(c.Args)-firstScriptKey):
		c.Out.Error("ERR Number of keys can't be greater than number of args")
	case keys < 0:
		c.Out.Error("ERR Number of keys can't be negative")
	default:
		if found := find(c.Args[1]); found != nil {
			c.Executor.scripts.run(c, found, int(keys), readOnly)
		}
	}
}

func (c *Context) sentScript(source []byte) *script {
	compiled := c.compileScript(source)
	if compiled != nil {
		keepSentScript(c.Store, compiled)
		c.lastScript = compiled
	}
	return compiled
}

func (c *Context) knownScript(word []byte) *script {
	if c.lastScript != nil && string(word) == string(c.lastScript.sha[:]) {
		return c.lastScript
	}
	s := &c.Executor.scripts
	stored := s.findSource(c.Store, word)
	if !stored.Exists() {
		c.Out.Error(errNoScript)
		return nil
	}
	if c.lastScript = s.cache.bySHA[s.wanted]; c.lastScript == nil {
		c.lastScript = c.compileScript(stored.Value)
	}
	return c.lastScript
}

// compileScript returns a script's compiled form, or replies with what is wrong with it.
func (c *Context) compileScript(source []byte) *script {
	s := &c.Executor.scripts
	if compiled := s.cache.bySource[string(source)]; compiled != nil {
		return compiled
	}
	if !c.inTime() {
		return nil
	}
	compiled, problem := newScript(s.lua(), string(source))
	if compiled == nil {
		c.Tally.ScriptErrors++
		c.Out.Error(clipScriptError(problem))
		return nil
	}
	s.cache.add(compiled)
	return compiled
}

func scriptLoad(c *Context) {
	switch compiled := c.compileScript(c.Args[2]); {
	case compiled == nil:
	case keepLoadedScript(c.Store, compiled):
		c.Out.Bulk(compiled.sha[:])
	default:
		c.Out.Error("ERR SCRIPT LOAD keeps at most 10000 scripts and 64 MB; use EVAL, or SCRIPT FLUSH")
	}
}

func scriptExists(c *Context) {
	c.Out.Array(len(c.Args) - 2)
	for _, word := range c.Args[2:] {
		stored := c.Executor.scripts.findSource(c.Store, word)
		c.Out.Flag(stored.Exists())
	}
}

func scriptFlush(c *Context) {
	if len(c.Args) > 3 || len(c.Args) == 3 && !is(c.Args[2], "sync") && !is(c.Args[2], "async") {
		c.Out.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
		return
	}
	c.Store.Flush(store.Scripts)
	c.Executor.scripts.cache, c.lastScript = scriptCache{}, nil
	c.Out.OK()
}
