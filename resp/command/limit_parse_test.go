package command

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/algo"
)

var badLimitCalls = map[string]string{
	"CL.THROTTLE k -2 1 1":                                   "max_burst must be an integer from -1 to 1000000000000",
	"CL.THROTTLE k 1 0 1":                                    "count must be",
	"CL.THROTTLE k 1 1 1 9223372036854775808":                "quantity must be",
	"CL.THROTTLE k 1 1 1 1 1":                                `unexpected argument "1"`,
	"CL.THROTTLE k 400000 1 1d":                              "max_burst would take more than 1000 years",
	"CL.WINDOW k 1000000000001 1":                            "limit must be",
	"CL.WINDOW k 1 367d":                                     "period must be a duration of at most 366d",
	"CL.WINDOW k 1 1w":                                       "period must be a duration",
	"CL.WINDOW k 1 0.0000015":                                "period must be a whole number of microseconds",
	"CL.WINDOW k 1 1 COST":                                   "COST is missing",
	"CL.WINDOW k 1 1 COST 1 cost 1":                          "COST is given twice",
	"CL.WINDOW k 1 1 COST -1":                                "needs AGE",
	"CL.WINDOW k 1 1 COST -1 AGE -1":                         "AGE must be",
	"CL.WINDOW k 1 1 BLOCK":                                  "BLOCK is not an option here",
	"CL.WINDOW k 1 1 a\r\n\xff":                              `unknown option "a\r\n\xff"`,
	"CL.WINDOW k 1 1 AND":                                    `unexpected argument "AND"`,
	"CL.BUCKET k 1.5 1 1":                                    "capacity must be",
	"CL.BUCKET k 1 1 1 MAXWAIT soon":                         "MAXWAIT must be",
	"CL.LEAKY k -1 1 1":                                      "queue must be",
	"CL.LEAKY k 1 1 1 COST -1":                               "COST must not be negative",
	"CL.ACQUIRE k 1 0 h":                                     "ttl must be",
	"CL.SAMPLE k 100.00000000000000001":                      "percent must be",
	"CL.SAMPLE k NaN":                                        "percent must be",
	"CL.ALL THROTTLE k 1 1 1":                                `its kind, not "THROTTLE"`,
	"CL.ALL SAMPLE a 1 AND":                                  "a limit is missing",
	"CL.ALL SAMPLE a 1 AND ACQUIRE b 1 1":                    "limit 2: wrong number of arguments: holder is missing",
	"CL.ALL SAMPLE a 1 AND WINDOW a 1 1":                     `key "a" is named twice`,
	"CL.ALL LEAKY a 1 1 1 AND LEAKY b 1 1 1":                 "only one limit may be able to wait",
	"CL.CHECK a:b k":                                         "name must be",
	"CL.CHECK p k SLIDING":                                   "SLIDING is not an option here",
	"CL.RESET a:b k":                                         "name must be",
	"CL.POLICY SET p ACQUIRE 1 1":                            "ACQUIRE has no place",
	"CL.POLICY SET p WINDOW 1 1 COST 0":                      "own COST must be",
	"CL.POLICY SET p LEAKY 1 1 1 BLOCK":                      "options of CL.CHECK",
	"CL.POLICY SET p WINDOW 1 60 AND WINDOW 2 1m":            "limit 2: it is alike",
	"CL.POLICY SET p LEAKY 1 1 1 AND BUCKET 1 1 1 MAXWAIT 1": "only one limit may be able to wait",
}

func TestLimiterErrorsNameTheArgumentAndShowTheForm(t *testing.T) {
	r := newLimitRig(t)
	check := func(line, want string) {
		t.Helper()
		name, _, _ := strings.Cut(line, " ")
		if got := r.do(line); !strings.HasPrefix(got, "ERR ") || !strings.Contains(got, want) || !strings.Contains(got, "Usage: "+name) {
			t.Errorf("%.80s\n got %s\nwant %s", line, got, want)
		}
	}
	for line, want := range badLimitCalls {
		check(line, want)
	}
	check("CL.WINDOW "+strings.Repeat("k", MaxKeyBytes+1)+" 1 1", "key is longer than")
	check("CL.POLICY SET p SAMPLE 0."+strings.Repeat("0", maxPolicyBytes), "at most 4096 bytes")
	all, policy := "CL.ALL SAMPLE k 1", "CL.POLICY SET p SAMPLE 1"
	for i := range algo.MaxLimits {
		digits := strings.Repeat("0", i%6) + string(rune('1'+i/6))
		all, policy = all+" AND SAMPLE "+digits+" 1", policy+" AND WINDOW 1 1."+digits
	}
	check(all, "at most 32 limits")
	check(policy, "at most 32 limits")
	if r.store.Writes() != 0 {
		t.Error("an error wrote")
	}
}

func TestTheEndsOfTheRangeAreAccepted(t *testing.T) {
	newLimitRig(t).script(`
		CL.THROTTLE a 1000000000000 1000000000 1 1000000000001 => 0 1000000000001 0 -1 1001
		CL.BUCKET b 1000000000000 31536000000000000 365d COST 999999999999 => 0 1000000000000 1 -1 1000000 0
		CL.BUCKET c 1000 1 366d COST 1000 => 0 1000 0 -1 31622400000000 0
		CL.BUCKET c 1000 1 366d MAXWAIT 366d => 0 1000 0 -1 31654022400000 31622400000
		CL.BUCKET b 1 1 1 COST -9223372036854775808 => 0 1 1 -1 0 0
		CL.WINDOW d 5 0.001MS COST 9223372036854775807 FORCE => 0 5 0 -1 1 0
		CL.WINDOW d 5 0.000001 FORCE => ERR COST ...
		CL.WINDOW  5 .5h SLIDING => 0 5 4 -1 1800000 0
		CL.WINDOW ` + strings.Repeat("k", MaxKeyBytes) + ` 5 1d => 0 5 4 ...`)
}

func TestKeysOfAll(t *testing.T) {
	for line, want := range map[string][]int{
		"CL.ALL WINDOW and 1 1 COST 2 AND ACQUIRE k 1 1 AND AND SAMPLE s 1": {2, 9, 15},
		"CL.ALL SAMPLE a 1 AND WINDOW":                                      {2},
	} {
		if got := keysOfAll(limitWords(line)); !slices.Equal(got, want) {
			t.Errorf("%s: keys at %v, want %v", line, got, want)
		}
	}
}

func FuzzLimitDuration(f *testing.F) {
	for _, seed := range []string{"60", "0.5", "250ms", "1.5m", "2H", "1d", ".", "ms", "5.", "1e3", "0.0000001", "366000.0000000000001d", "99999999999999999999"} {
		f.Add(seed)
	}
	grammar := regexp.MustCompile(`^(\d{1,18}\.?|\d{0,18}\.\d+)([mM][sS]|[smhdSMHD]|)$`)
	units := map[string]int64{"": algo.Second, "ms": algo.Millisecond, "s": algo.Second, "m": algo.Minute, "h": algo.Hour, "d": algo.Day}
	f.Fuzz(func(t *testing.T, word string) {
		a := limitArgs{rest: [][]byte{[]byte(word)}}
		micros, exact := a.duration("AGE", algo.MaxRefill)
		want, valid := new(big.Rat), false
		if parts := grammar.FindStringSubmatch(word); parts != nil {
			want.SetString(parts[1])
			valid = want.Mul(want, big.NewRat(units[strings.ToLower(parts[2])], 1)).Cmp(big.NewRat(algo.MaxRefill, 1)) <= 0
		}
		if valid != (a.fault == "") || valid && (exact != want.IsInt() || micros != new(big.Int).Div(want.Num(), want.Denom()).Int64()) {
			t.Fatalf("%q gave %d, exact %v, fault %q; want %v", word, micros, exact, a.fault, want)
		}
	})
}

// FuzzLimitCommands runs lines of CL.* commands. Each gets one reply, and an error writes nothing.
func FuzzLimitCommands(f *testing.F) {
	for line := range badLimitCalls {
		f.Add(strings.TrimPrefix(line, "CL."))
	}
	f.Add("WINDOW k 9 3 SLIDING COST 2\nWINDOW k 9 7\nWINDOW k 9 3 SLIDING COST -1 AGE 2\nBUCKET b 1 3 7 MAXWAIT 9\nBUCKET b 2 7 3 FORCE")
	f.Add("POLICY SET p BUCKET 2 1 9 AND WINDOW 5 4 SLIDING\nCHECK p u\nPOLICY SET p LEAKY 2 1 9 AND BUCKET 3 1 7\nCHECK p u COST -1\nRESET p u")
	f.Fuzz(func(t *testing.T, text string) {
		r := newLimitRig(t)
		for line := range strings.SplitSeq(text, "\n") {
			writes := r.store.Writes()
			r.run(r.call("CL." + line))
			reply := string(r.unit.Out.Buf)
			// Expired slots are cleared even by a call that fails.
			if reply[0] == '-' && (strings.Count(reply, "\n") != 1 || r.store.Writes() != writes && !strings.Contains(strings.ToUpper(line), "ACQUIRE")) {
				t.Fatalf("%q got %q, and wrote %d times", line, reply, r.store.Writes()-writes)
			}
			r.pass(algo.Second / 3)
		}
	})
}
