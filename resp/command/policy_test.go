package command

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/store"
)

func TestPoliciesAreKeptAsWritten(t *testing.T) {
	newLimitRig(t).script(`
		cl.policy set b.2 shadow Window 5 60s sliding and SAMPLE 99.50 => OK
		CL.POLICY SET A_1-x LEAKY 3 1 1 COST 2 => OK
		CL.POLICY GET b.2 => shadow Window 5 60s sliding and SAMPLE 99.50
		CL.POLICY SET b.2 WINDOW 5 => ERR ...
		CL.POLICY GET b.2 => shadow ...
		CL.POLICY LIST => A_1-x b.2
		CL.CHECK A_1-x u => 0 4 2 -1 2000 0 1
		CL.POLICY DEL A_1-x => 1
		CL.POLICY DEL A_1-x => 0
		CL.CHECK A_1-x u => ERR no such policy "A_1-x"...
		CL.RESET A_1-x u => 1
		CL.RESET A_1-x u => 0`)
}

func TestRefundsAndForceReachOnlyLimitsWithNoCostOfTheirOwn(t *testing.T) {
	r := newLimitRig(t)
	r.script(`
		CL.POLICY SET llm WINDOW 3 1d COST 2 AND LEAKY 5000 1 1s AND WINDOW 1000 1h => OK
		CL.CHECK llm u COST 600 => 0 3 1 -1 43200000 0 1
		CL.CHECK llm u COST 0 => 1 3 1 43200000 43200000 0 1
		CL.CHECK llm u COST -100 => ERR a window's refund needs AGE...
		CL.CHECK llm u COST -100 AGE 0 => 0 1000 500 -1 3600000 0 3
		CL.CHECK llm u COST 700 AGE 0 FORCE => 0 1000 0 -1 3600000 0 3
		CL.POLICY SET llm WINDOW 3 1d COST 2 AND SAMPLE 0 => OK
		CL.CHECK llm u COST -1 => 0 -1 -1 -1 -1 0 1
		CL.CHECK llm u FORCE => 0 -1 -1 -1 -1 0 1
		CL.THROTTLE cl:llm:v 1 1 60 => 0 ...
		CL.CHECK llm v => WRONGTYPE ...
		CL.RESET llm v => WRONGTYPE ...`)
	r.wantTTL("cl:llm:u", 12*time.Hour)
}

func TestTheNumberOfPoliciesIsLimited(t *testing.T) {
	r := newLimitRig(t)
	for i := range MaxPolicies {
		item := r.store.Find(store.Policies, fmt.Append(nil, "p", i))
		item.Put(store.String, []byte("SAMPLE 1"), store.Never)
	}
	r.script(`
		CL.POLICY SET new SAMPLE 5 => ERR there are 100000 policies...
		CL.POLICY SET p7 SAMPLE 5 => OK`)
	if listed := len(strings.Fields(r.do("CL.POLICY LIST"))); listed != MaxPolicies {
		t.Errorf("listed %d policies", listed)
	}
}
