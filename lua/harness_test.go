package lua_test

import (
	"strconv"
	"testing"

	"sluice/algo"
	"sluice/internal/testbed"
	"sluice/lua"
	"sluice/resp"
)

// testClock goes before the script and hides the global redis from it. The time comes from the last argument.
// Keys never expire, since Redis would go by its own clock; the ttl that a key was given is kept in the hash "ttl".
const testClock = `
local real, time = redis, table.remove(ARGV)
local redis = { call = function(name, key, ...)
  if name == 'TIME' then return { time:sub(1, -7), time:sub(-6) } end
  if name == 'PEXPIRE' then return real.call('HSET', 'ttl', key, ...) end
  if name == 'SET' then
    local value, _, ttl = ...
    real.call('HSET', 'ttl', key, ttl)
    return real.call('SET', key, value)
  end
  return real.call(name, key, ...)
end }
`

const startOfTests = 1_800_000_000 * algo.Second

// scripted runs the script on a Redis, at a time that the test sets.
type scripted struct {
	*testbed.Client
	t   *testing.T
	sha string
	now int64
}

func startScripted(t *testing.T, flavor testbed.Flavor) *scripted {
	client := testbed.StartRedis(t, flavor).Dial()
	return &scripted{Client: client, t: t, sha: client.Must("SCRIPT", "LOAD", testClock+lua.Script()).Text, now: startOfTests}
}

func (s *scripted) command(keys []string, args ...string) []string {
	words := append([]string{"EVALSHA", s.sha, strconv.Itoa(len(keys))}, keys...)
	return append(append(words, args...), strconv.FormatInt(s.now, 10))
}

func (s *scripted) run(keys []string, args ...string) []lua.Answer {
	return readAnswers(s.t, s.Must(s.command(keys, args...)...))
}

func readAnswers(t *testing.T, reply testbed.Reply) []lua.Answer {
	t.Helper()
	testbed.Check(t, reply.Err())
	header, rest, _ := resp.ReadElement(reply.Raw)
	answers := make([]lua.Answer, header.Members()/lua.AnswerValues)
	for i := range answers {
		var err error
		rest, err = answers[i].Read(rest)
		testbed.Check(t, err)
	}
	return answers
}
