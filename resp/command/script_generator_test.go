package command_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
)

// luaGrammar has the forms of each symbol, which they name as <symbol>. The first form of each
// leads to an end. Programs avoid what differs between two runs of Redis, such as addresses.
var luaGrammar = map[string][]string{
	"number": {
		"<numeral>", "<numeral>", "<n>", "<n>", "(<number> <operator> <number>)", "(<n> <operator> <number>)",
		"<number> <operator> <numeral>", "#<string>", "#<table>", "(- <n>)", "(<small>) ^ 2", "math.floor(<number>)",
		"math.ceil(<number>)", "math.abs(<number>)", "math.max(<number>, <number>)", "math.min(<number>, <number>, <small>)",
		"math.fmod(<number>, 7)", "(tonumber(<any>) or 3)", "bit.<bitwise>(<number>, <small>)", "select('#', <list>)",
		"('12' <operator> <number>)", "table.maxn(<table>)", "(<test> and <number> or <number>)",
	},
	"numeral":  {"1", "2", "3", "7", "10", "0.5", "0.1", "1e3", "255", "0x10", "1e15", "1767225600123456", "1e-7", "123456.789"},
	"small":    {"1", "0", "2", "3", "-1", "-2", "5", "9"},
	"operator": {"+", "-", "*", "/", "%"},
	"bitwise":  {"band", "bor", "bxor", "lshift", "rshift", "arshift", "rol"},
	"n":        {"a", "b", "c"},
	"s":        {"s", "u"},
	"t":        {"t", "v"},
	"string": {
		"<literal>", "<literal>", "<s>", "(<string> .. <string>)", "(<string> .. <number> .. <literal>)", "tostring(<number>)",
		"type(<any>)", "(<string>):sub(<small>, <small>)", "(<string>):upper()", "string.rep(<literal>, <small>)",
		"string.reverse(<string>)", "string.format('%<flag><width><verb>', <number>)", "string.format('%<width>s|%q', <string>, <string>)",
		"(string.gsub(<string>, '<pattern>', <replacement>))", "table.concat({<number>, <string>}, <literal>)",
		"cjson.encode(<any>)", "cmsgpack.pack(<list>)", "struct.pack('<layout>', <number>, <small>)", "redis.call('echo', <number>)",
	},
	"literal":     {"''", "'a'", "'key:12'", "'hello world'", "' 42 '", "'0x1F'", "'(a(b))c'", `'a\0b\n'`, `'\200"/'`, "KEYS[1]", "ARGV[1]", "ARGV[2]"},
	"flag":        {"", "", "-", "+", "0", "#", " ", "+0"},
	"width":       {"", "", "8", ".0", ".3", "12.5", ".14"},
	"verb":        {"d", "f", "g", "e", "x", "o", "G", "u"},
	"layout":      {"dd", ">i8b", "!4bI", "fH", ">Li3"},
	"pattern":     {"<item>", "<item><item>", "^<item><item>", "<item>$", "(<item>)<item>", "()<item>(<item>)", "(<item>)%1", "<item><pattern>"},
	"item":        {"<class>", "<class>*", "<class>+", "<class>-", "<class>?", "%b()", "%f[%w]"},
	"class":       {".", "%a", "%d", "%s", "%W", "%p", "%x", "%z", "l", "[a-k]", "[^%d:]"},
	"replacement": {"'-'", "'%0%0'", "'[%1]'", "{a = 'A', l = false}", "string.upper", "function(x) return #tostring(x) end"},
	"test": {
		"true", "false", "<number> <comparison> <number>", "<string> <comparison> <string>", "(<any>) == (<any>)",
		"not (<any>)", "(<test> and <test>)", "(<test> or <test>)", "<t>[<key>]",
	},
	"comparison": {"==", "~=", "<", "<=", ">", ">="},
	"key":        {"<small>", "<small>", "'x'", "'remaining'", "<literal>", "<numeral>", "true", "#t + 1"},
	"table": {
		"<t>", "<t>", "{}", "{<list>}", "{x = <any>, y = <any>; <list>}", "{[<key>] = <any>, <any>, [<key>] = <any>}",
		"cjson.decode(cjson.encode({<list>}))", "{cmsgpack.unpack(cmsgpack.pack(<list>))}",
	},
	"any":  {"<numeral>", "<number>", "<string>", "<test>", "<table>", "nil", "<t>[<key>]", "(<several>)", "((<any>) or (<any>))"},
	"list": {"<any>", "<any>, <any>", "<any>, <list>", "<several>", "<any>, <several>"},
	"several": {
		"f()", "f(<list>)", "unpack(<table>)", "string.find(<string>, '<pattern>', <small>)", "string.match(<string>, '<pattern>')",
		"string.byte(<string>, <small>, <small>)", "select(<small>, <list>)", "math.modf(<number>)", "next(<table>)",
		"pcall(function(...) <block> return <list>, ... end, <list>)", "redis.pcall(<command>)",
		"coroutine.wrap(function(...) coroutine.yield(<list>, ...) end)(<list>)",
	},
	"command": {
		"'get', KEYS[1]", "'set', KEYS[1], <number>", "'set', KEYS[1], <string>", "'incrby', KEYS[1], <small>", "'del', KEYS[1]",
		"'hset', 'h', <literal>, <number>", "'hgetall', 'h'", "'hmget', 'h', 'a', 'b'", "'zadd', 'z', <numeral>, <literal>",
		"'zrange', 'z', 0, -1, 'withscores'", "'rpush', 'l', <string>", "'lrange', 'l', <small>, <small>", "'llen', KEYS[1]",
	},
	"block": {"<statement>", "<statement>\n<statement>", "<statement>\n<block>"},
	"statement": {
		"note(<list>)", "note(<list>)", "note(<number>, <string>)", "<n> = <number>", "<s> = (<string>):sub(1, 40)", "<t> = <table>",
		"<t>[<key>] = <number>", "<t>[<key>] = nil", "<t>.x, <n> = <string>, <number>", "a, b, c = c, a, <number>", "local <n> = <number>",
		"local <n>, <s> = <list>", "local <t> = <table>", "table.insert(<t>, <number>)", "table.insert(<t>, <small>, <string>)",
		"note(table.remove(<t>))", "table.sort(<t>)", "if <test> then <block> end", "if <test> then <block> elseif <test> then <block> else <block> end",
		"for <n> = <small>, <small> do <block> end", "for i = 1, 3 do <block> if <test> then break end end",
		"for k, x in pairs(<table>) do note(k, x) end", "for i, x in ipairs({<list>}) do note(i, x) <block> end",
		"for x, y in string.gmatch(<string>, '<pattern>') do note(x, y) end", "do local i = 0 while i < 2 do i = i + 1 <block> end end",
		"do local i = 0 repeat i = i + 1 local done = i > 1 <block> until done end",
		"do local kept = <number> f = function(...) kept = kept + 1 return kept, ... end end",
		"note(pcall(function() <block> error(<string>) end))", "note((<any>) <operator> (<any>))", "note((<any>) .. (<any>))",
		"note((<any>) <comparison> (<any>))", "redis.setresp(3)",
	},
	"step":    {"note(pcall(function()\n<block>\nend))\n"},
	"program": {luaPrelude + "<step><step><step><step><step><step>note(a, b, c, s, u, t, v) return {notes, <list>}"},
}

// luaPrelude defines note, which records values in full, tables in the order of pairs. The sign of
// a NaN depends on the processor.
const luaPrelude = `local notes = {}
local function show(x, depth)
  if type(x) == 'number' then return x ~= x and 'nan' or string.format('%.17g', x) end
  if type(x) ~= 'table' then return type(x) .. ' ' .. tostring(x) end
  local text = '{' .. #x
  for k, y in pairs(depth < 3 and x or {}) do text = text .. ',' .. show(k, 3) .. '=' .. show(y, depth + 1) end
  return text .. '}'
end
local function note(...)
  for i = 1, select('#', ...) do notes[#notes + 1] = show((select(i, ...)), 0) end
end
local a, b, c, s, u, t, v, f = 1, 2.5, -3, 'abc', '10', {1, 2, 3}, {x = 1}, function(...) return ... end
redis.call('del', KEYS[1], 'h', 'z', 'l')
`

var luaSymbol = regexp.MustCompile(`<[a-z]+>`)

func generateLua(random *rand.Rand, symbol string, depth int) string {
	forms := luaGrammar[symbol]
	form := forms[0]
	if depth > 0 || !strings.Contains(form, "<") {
		form = forms[random.IntN(len(forms))]
	}
	if depth <= 0 && (symbol == "test" || symbol == "several") {
		form = forms[0]
	}
	return luaSymbol.ReplaceAllStringFunc(form, func(name string) string {
		return generateLua(random, strings.Trim(name, "<>"), depth-1)
	})
}
