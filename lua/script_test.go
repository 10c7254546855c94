package lua_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/algo"
	"sluice/internal/testbed"
	"sluice/lua"
)

func TestArithmeticIsExact(t *testing.T) {
	exact, err := os.ReadFile("exact.lua")
	testbed.Check(t, err)
	client := testbed.StartRedis(t, testbed.Redis88).Dial()
	sha := client.Must("SCRIPT", "LOAD", string(exact)+`
local a, b = fromDigits(ARGV[1]), fromDigits(ARGV[2])
return { add(a, b), sub(a, b), mul(a, b), less(a, b) and 1 or 0, gcd(a, b), divideUp(a, b), divide(a, b) }`).Text

	random := rand.New(rand.NewPCG(1, 2))
	number := func() *big.Int { // often next to a power of 2 or 10, where carries and rounding go wrong
		n := new(big.Int).Lsh(new(big.Int).SetUint64(random.Uint64()), 64)
		n.Add(n, new(big.Int).SetUint64(random.Uint64())).Rsh(n, random.UintN(128))
		if base := []int64{0, 0, 2, 10}[random.IntN(4)]; base != 0 {
			n.Exp(big.NewInt(base), big.NewInt(random.Int64N(60/(base/5+1))), nil)
		}
		return n.Abs(n.Add(n, big.NewInt(random.Int64N(5)-2)))
	}
	var commands [][]string
	var want []string
	for len(want) < 3000 {
		a, b := number(), number()
		if random.IntN(3) == 0 {
			a.Abs(a.Add(a.Mul(a, b), big.NewInt(random.Int64N(3)-1)))
		}
		if b.Sign() == 0 {
			continue
		}
		difference, less := new(big.Int).Sub(a, b), 0
		if difference.Sign() < 0 {
			difference, less = new(big.Int), 1
		}
		quotient, remainder := new(big.Int).QuoRem(a, b, new(big.Int))
		commands = append(commands, []string{"EVALSHA", sha, "0", a.String(), b.String()})
		want = append(want, fmt.Sprint([]fmt.Stringer{
			new(big.Int).Add(a, b), difference, new(big.Int).Mul(a, b), big.NewInt(int64(less)), new(big.Int).GCD(nil, nil, a, b),
			new(big.Int).Add(quotient, big.NewInt(int64(remainder.Sign()))), quotient, remainder,
		}))
	}
	for i, reply := range client.Pipeline(commands...) {
		if reply.String() != want[i] {
			t.Fatalf("%s: got %s, want %s", commands[i][3:], reply, want[i])
		}
	}
}

// These are the calls that docs/proxy.md shows.
func TestDirectCalls(t *testing.T) {
	client := testbed.StartRedis(t, testbed.Redis88).Dial()
	sha := client.Must("SCRIPT", "LOAD", lua.Script()).Text
	for want, args := range map[string][]string{
		"[0 16 15 -1 2000000 0 1]": {"1", "ann", "throttle size=16 count=30 period=60000000"},
		"[0 2 1 -1 30000000 0 2]":  {"2", "{acme}org", "{acme}jobs", "window size=1000 period=86400000000 acquire size=2 period=30000000", "job-7"},
	} {
		if got := client.Must(append([]string{"EVALSHA", sha}, args...)...).String(); got != want {
			t.Errorf("%q: got %s, want %s", args, got, want)
		}
	}
}

func TestABadRequestWritesNothing(t *testing.T) {
	s := startScripted(t, testbed.Redis88)
	for _, line := range []string{
		"", "nosuch", "size=1", "throttle", "throttle size=1 period=1", "window size=1 period=0", "window size=1.5 period=1", "window size=-1 period=1",
		"window size=1000000000002 period=1", "window size=1 period=1 cost=9223372036854775809", "window size=1 period=1 cost=", "window=1",
		"leaky size=1 count=1 period=1 force", "acquire size=1 period=1 cost=-1", "bucket size=1000000 count=1 period=31622400000000",
		"policy", "policy acquire size=1 period=1", "release window size=1 period=1", "acquire size=1 period=1", "release",
		"window size=1 period=1 bucket size=1 count=1 period=1", strings.Repeat("sample ", algo.MaxLimits+1),
	} {
		if answers := s.run([]string{"k"}, line); len(answers) != 1 || !strings.HasPrefix(answers[0].Fault, "ERR bad request") {
			t.Errorf("%q: got %+v", line, answers)
		}
	}
	if answers := s.run([]string{"k", "k"}, "window size=1 period=1 window size=1 period=2"); !strings.Contains(answers[0].Fault, "twice") {
		t.Errorf("a key named twice: got %+v", answers)
	}
	s.Expect("DBSIZE", "0")
}

func TestADamagedStateSpoilsOnlyItsRequest(t *testing.T) {
	s := startScripted(t, testbed.Redis88)
	const line = "throttle size=5 count=1 period=1000000"
	s.Must("SET", "damaged", "\xa4cl:t\x93")
	answers := s.run([]string{"k", "damaged", "k"}, line, line, line)
	if answers[0].Remaining != 4 || !strings.HasPrefix(answers[1].Fault, "ERR the state of this key cannot be read") || answers[2].Remaining != 3 {
		t.Errorf("got %+v", answers)
	}
}

func TestOneCallDoesBoundedWork(t *testing.T) {
	s := startScripted(t, testbed.Redis88)
	const line, asked = "throttle size=100000 count=1 period=1000000", 5000
	answered := len(s.run(slices.Repeat([]string{"k"}, asked), slices.Repeat([]string{line}, asked)...))
	if left := s.run([]string{"k"}, line+" cost=0")[0].Remaining; answered < 256 || answered > 1000 || left != int64(100000-answered) {
		t.Errorf("%d of %d requests were answered, and %d tokens are left", answered, asked, left)
	}

	const slot = "acquire size=9000 period=1000000"
	for i := range 2000 {
		s.run([]string{"slots"}, slot, fmt.Sprint(i))
	}
	s.now += algo.Second
	calls := 1
	for ; len(s.run([]string{"slots"}, slot, "new")) == 0; calls++ {
	}
	if remaining := s.run([]string{"slots"}, slot, "new")[0].Remaining; calls < 2 || remaining != 8999 {
		t.Errorf("2000 expired holders took %d calls, and %d slots are left", calls, remaining)
	}
}

func TestAClockThatStepsBackGivesNothingAway(t *testing.T) {
	s := startScripted(t, testbed.Redis88)
	for _, line := range []string{"bucket size=3 count=1 period=1000000", "window sliding size=3 period=2000000", "throttle size=3 count=1 period=1000000"} {
		admitted := 0
		for _, at := range []int64{0, -5, -5, 0, -5, 0, 0} {
			if s.now = startOfTests + at*algo.Second; !s.run([]string{line}, line)[0].Limited {
				admitted++
			}
		}
		if admitted != 3 {
			t.Errorf("%s: %d admitted, want 3", line, admitted)
		}
	}
}
