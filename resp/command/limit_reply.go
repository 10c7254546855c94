package command

import (
	"time"

	"sluice/algo"
	"sluice/resp"
)

// Reply answers a call with its verdict, holds the answer if the call asked to BLOCK, and notes the decision.
// position is the deciding limit's, from 1. For a SHADOW policy, pass the verdict that enforcement would give.
func (call *LimitCall) Reply(out *resp.Writer, tally *Tally, v algo.Verdict, position int) {
	decision := Decision{Limiter: call.Limiter, Refused: v.Limited}
	var charges, blocks bool
	if call.Limiter == Check {
		charges, blocks = isCharge(&call.Charge), call.Charge.Block
		decision.Key = call.Caller
		if call.Policy != nil {
			decision.Policy, decision.Shadow = call.Policy.Name, call.Policy.Shadow
		}
	} else {
		decision.Key = call.Limits[position-1].Key
		for i := range call.Limits {
			l := &call.Limits[i]
			charges, blocks = charges || isCharge(&l.Charge), blocks || l.Charge.Block && l.CanWait()
		}
	}
	if charges {
		tally.Add(decision)
	}

	var limited int64
	if decision.Shadow {
		v.RetryAfter, v.Wait = algo.None, 0
	} else if v.Limited {
		limited = 1
	}
	if call.Limiter == Throttle {
		out.Ints(limited, v.Limit, v.Remaining, algo.Seconds(v.RetryAfter), algo.Seconds(v.ResetAfter))
		return
	}
	start, waitMillis := len(out.Buf), algo.Millis(v.Wait)
	fields := []int64{limited, v.Limit, v.Remaining, algo.Millis(v.RetryAfter), algo.Millis(v.ResetAfter), waitMillis, int64(position)}
	if call.Limiter != All && call.Limiter != Check {
		fields = fields[:6]
	}
	out.Ints(fields...)
	if blocks && waitMillis > 0 {
		out.HoldFrom(start, time.Duration(waitMillis)*time.Millisecond)
	}
}

// isCharge reports whether c is neither a peek nor a refund.
func isCharge(c *algo.Charge) bool { return c.Cost > 0 && !c.Peek }
