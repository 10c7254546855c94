package vm

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

// The language is compared with real Redis in package command. These tests are of the budgets.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type testHost struct {
	m      *Machine
	argv   *Table
	args   []string
	result string
}

func newTestHost(maxBytes int) *testHost {
	h := &testHost{}
	h.m = New(Config{MaxBytes: maxBytes, Install: func(m *Machine) { h.argv = m.DefineInput("ARGV") }})
	return h
}

func (h *testHost) Begin() {
	list := h.m.Refill(h.argv, len(h.args))
	for i, arg := range h.args {
		list[i] = String(arg)
	}
}

func (h *testHost) End(result Value)             { h.result = strings.Clone(result.String()) }
func (h *testHost) Describe(thrown Value) string { return thrown.String() }

// run returns the script's result or its error, as text. A Go panic fails the test.
func (h *testHost) run(t rapid.TB, source string, limit time.Duration, args ...string) string {
	t.Helper()
	h.args = args
	program, err := h.m.Compile("@test", source)
	if err == nil {
		err = h.m.Run(program, h, time.Now().Add(limit))
	}
	if failure, ok := errors.AsType[*Error](err); ok && failure.Internal || err == nil && strings.Contains(h.result, "internal error") {
		t.Fatalf("%q with %q: %v", source, args, err)
	}
	if err != nil {
		return err.Error()
	}
	return h.result
}

func (h *testHost) expect(t *testing.T, source string, limit time.Duration, part string) {
	t.Helper()
	if got := h.run(t, source, limit); !strings.Contains(got, part) {
		t.Errorf("%.200s\n got %.200s\nwant %s", source, got, part)
	}
	if got := h.run(t, "local t = {'alive'} return (function() return t[1] end)()", time.Minute); got != "alive" {
		t.Errorf("after %.200s\nthe next script gave %s", source, got)
	}
}

func TestTimeRunsOut(t *testing.T) {
	const big = "local s, z = ('1'):rep(1e6), ('1'):rep(1e6) local t = {[s] = 1} "
	h := newTestHost(1 << 30)
	for _, source := range []string{
		"while true do end",
		"repeat until false",
		"for i = 1, 0, 0 do end",
		"for _ in os.clock do end",
		"local function f() return f() end f()",
		"local function f(n) if n > 0 then f(n - 1) f(n - 1) end end f(99)",
		"while true do pcall(function() while true do end end) end",
		"local function f() while true do end end while true do xpcall(f, f) end",
		"while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
		"coroutine.wrap(function() pcall(coroutine.wrap(function() while true do end end)) end)()",
		"load(function() while true do end end)",
		"table.sort({1, 2}, function() while true do end end)",
		"table.insert({}, -2^31 + 1, 1)",
		"pcall(string.find, ('a'):rep(100), ('a*'):rep(50) .. 'b')",
		"string.find(('a'):rep(1e6), '[' .. ('b'):rep(1e6) .. 'a]*c')",
		"string.gsub(('a'):rep(1e6), '', ('%0'):rep(1e6))",
		big + "return {" + strings.Repeat("t[z],", 30_000) + "}",
		big + "return {" + strings.Repeat("[z]=1,", 30_000) + "}",
		big + "return {" + strings.Repeat("s<z,", 30_000) + "}",
		big + "return {" + strings.Repeat("s+1,", 30_000) + "}",
	} {
		h.expect(t, source, 10*time.Millisecond, "time budget")
	}
}

func TestMemoryRunsOut(t *testing.T) {
	h := newTestHost(4 << 20)
	for _, source := range []string{
		"local s = 'x' while true do s = s .. s end",
		"local t = {} while true do t[#t + 1] = 1 end",
		"local t = {} for i = 1, 1e9 do t[i .. ''] = 1 end",
		"local t while true do t = {t} end",
		"local f while true do local g = f f = function() return g end end",
		"while true do pcall(string.rep, 'x', 2^31 - 1) end",
		"local s = 'x' while true do s = s:gsub('.', '%0%0') end",
		"local s = '\"' while true do s = ('%q'):format(s) end",
		"local t = {1} for i = 1, 60 do t = {t, t} end cjson.encode(t)",
		"local t = {} for i = 1, 9 do t[i] = t end cmsgpack.pack(t)",
		"cjson.encode_sparse_array(false, 0) cjson.encode({[2^40] = 1})",
		"cjson.decode('[' .. ('[],'):rep(3e5) .. '1]')",
		"local t = {} while true do t = {t, cjson.new()} end",
		"while true do loadstring('return 1') end",
		"load(function() return ' ' end)",
		"local function f(n) if n > 0 then f(n - 1) end coroutine.yield() end while true do coroutine.wrap(f)(500) end",
	} {
		h.expect(t, source, time.Minute, "memory budget of 4 MiB")
	}
}

func TestDepthRunsOut(t *testing.T) {
	h := newTestHost(256 << 20)
	nest := func(before, middle, after string, n int) string {
		return strings.Repeat(before, n) + middle + strings.Repeat(after, n)
	}
	for source, part := range map[string]string{
		"local function f() f() end f()":                                                    "test:1: stack overflow",
		"local function f() return f()" + strings.Repeat("+1", 900) + " end f()":            "stack overflow",
		"local function f() " + nest("for i=1,1 do ", "f()", " end", 190) + " end f()":      "stack overflow",
		"local function f(...) return f(1, ...) + 1 end f()":                                "stack overflow",
		"local function f() assert(pcall(f)) end f()":                                       "C stack overflow",
		"local function f() coroutine.wrap(f)() end f()":                                    "C stack overflow",
		"local function f() string.gsub('a', 'a', f) end f()":                               "C stack overflow",
		"tostring(setmetatable({}, {__tostring = tostring}))":                               "C stack overflow",
		"for i = 1, 2000 do coroutine.wrap(function() coroutine.yield() end)() end":         "unfinished coroutines",
		"string.find(('a'):rep(1e5), ('a?'):rep(1e5))":                                      "pattern too complex",
		"cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e6))":                          "too many nested",
		"cjson.encode_max_depth(1e9) local t = {} t.t = t cjson.encode(t)":                  "excessive nesting",
		`cmsgpack.unpack(('\145'):rep(1e6))`:                                                "stack overflow",
		"error(select(2, loadstring('return ' .. ('('):rep(1e4))))":                         tooDeepMessage,
		"return " + nest("(", "1", ")", 1e4):                                                tooDeepMessage,
		"return " + nest("#", "1", "", 1e4):                                                 tooDeepMessage,
		"return " + nest("a^", "1", "", 1e4):                                                tooDeepMessage,
		"return " + nest("a..", "1", "", 1e4):                                               tooDeepMessage,
		"return " + nest("", "a", "+a", 1e4):                                                tooDeepMessage,
		"return " + nest("", "a", ".a()", 1e4):                                              tooDeepMessage,
		nest("do ", "", " end", 1e4):                                                        tooDeepMessage,
		nest("local a ", "", "", 201):                                                       "more than 200 local variables",
		"if false then " + strings.Repeat("elseif -1 > 0 then ", 1e4) + "end return 'flat'": "flat",
		strings.Repeat("type(-1 .. 'a') ", 1e4) + "return 'flat'":                           "flat",
		"break": "no loop to break",
		"::a::": "unexpected symbol",
	} {
		h.expect(t, source, time.Minute, part)
	}
}

func TestSeedDoesNotOutliveItsRun(t *testing.T) {
	h := newTestHost(1 << 20)
	second := h.run(t, "math.randomseed(1) math.random() return math.random()", time.Minute)
	h.run(t, "math.randomseed(1) math.random()", time.Minute)
	if next := h.run(t, "return math.random()", time.Minute); next == second {
		t.Errorf("the sequence went on with %s", next)
	}
}

func TestTableAgreesWithAMap(t *testing.T) {
	m := newTestHost(1 << 40).m
	m.deadline = time.Now().Add(time.Hour)
	keys := rapid.OneOf(
		rapid.Map(rapid.IntRange(-3, 40), integer),
		rapid.Map(rapid.IntRange(0, 20), func(i int) Value { return String(fmt.Sprint("key", i)) }),
		rapid.SampledFrom([]Value{True, False, Number(0.5), Number(1e300), jsonNull}),
	)
	rapid.Check(t, func(t *rapid.T) {
		table, model := m.NewTable(0, 0), map[string]Value{}
		for i, key := range rapid.SliceOfN(keys, 0, 300).Draw(t, "keys") {
			if rapid.IntRange(0, 3).Draw(t, "action") == 0 {
				m.RawSet(table, key, Nil)
				delete(model, key.String())
			} else {
				m.RawSet(table, key, integer(i))
				model[key.String()] = integer(i)
			}
		}
		if n := table.length(); n > 0 && table.At(n).isNil() || !table.At(n+1).isNil() {
			t.Fatalf("%d is no border", n)
		}
		for key, value := range table.All {
			if value != model[key.String()] || table.get(key) != value {
				t.Fatalf("%v is %v", key, value)
			}
			delete(model, key.String())
		}
		if len(model) > 0 {
			t.Fatalf("lost %v", model)
		}
	})
}
