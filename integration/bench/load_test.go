package main

import (
	"errors"
	"strconv"
	"testing"

	"sluice/internal/testbed"
)

func TestRepliesAreMeasuredOnlyWhenWhole(t *testing.T) {
	for _, reply := range []string{"+\r\n", ":1\r\n", "$-1\r\n", "*-1\r\n", "*0\r\n", "$4\r\n-\r\n\n\r\n", "*2\r\n*1\r\n:0\r\n$0\r\n\r\n"} {
		if size, err := measure([]byte(reply+"-next"), 1); err != nil || size != len(reply) {
			t.Errorf("%q: got %d, %v", reply, size, err)
		}
		for cut := range len(reply) {
			if _, err := measure([]byte(reply[:cut]), 1); !errors.Is(err, errShort) {
				t.Errorf("%q: got %v", reply[:cut], err)
			}
		}
	}
	if _, err := measure([]byte("*2\r\n:1\r\n-OOM\r\n"), 1); err == nil || errors.Is(err, errShort) {
		t.Errorf("an error inside an array gave %v", err)
	}
}

func TestALoadCountsWhatTheServerRan(t *testing.T) {
	s := oneRedis(&lab{t: t})
	work := workload{call: commands("INCR count", "SET "+aKey+" "+serialSlot)}
	o := load{work: work, depth: 10, calls: 5000}.run(t, s)
	client := testbed.Dial(t, s.addr)
	client.Expect("GET count", strconv.FormatInt(o.calls, 10))
	client.Expect("DBSIZE", "5001")
}

func TestALoadFailsOnErrorsAndOnRefusals(t *testing.T) {
	s := oneRedis(&lab{t: t})
	refused := gcraScript(t, " 0 1 3600")
	refused.keys = 1
	for _, work := range []workload{throttle, refused} {
		s.prepare(t, work)
		if testbed.Run(func(t testbed.T) { load{work: work, depth: 1, calls: 100}.run(t, s) }) {
			t.Errorf("%s passed", work.name)
		}
	}
}
