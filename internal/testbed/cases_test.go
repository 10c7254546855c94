package testbed

import "testing"

func TestWantedRepliesMatchOnlyTheirOwn(t *testing.T) {
	for _, row := range []struct{ want, right, wrong string }{
		{`7`, ":7\r\n", "$1\r\n7\r\n"},
		{`"7"`, "$1\r\n7\r\n", ":7\r\n"},
		{`null`, "$-1\r\n", "*0\r\n"},
		{`[1, "*"]`, "*2\r\n:1\r\n+a\r\n", "*1\r\n:1\r\n"},
		{`{"min": 1, "max": 2}`, ":2\r\n", ":3\r\n"},
		{`{"error": true}`, "-OOM\r\n", "+OOM\r\n"},
		{`{"error": "ERR"}`, "-ERR why\r\n", "-OOM\r\n"},
	} {
		right, _ := decode([]byte(row.right))
		wrong, _ := decode([]byte(row.wrong))
		if !matches([]byte(row.want), right) || matches([]byte(row.want), wrong) {
			t.Errorf("%s should match %q and not %q", row.want, row.right, row.wrong)
		}
	}
}

func TestRecordedScriptsHoldOnRedis(t *testing.T) {
	RunCases(t, StartRedis(t, Redis88).Addr, "lua-recorded")
}
