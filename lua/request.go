package lua

import (
	"errors"
	"strconv"

	"sluice/algo"
	"sluice/resp"
)

// Words that start a request. One with none of these is a list of limits with a key each.
const (
	// Policy is followed by limits that share one key.
	Policy = "policy"
	// Release frees a holder's slot.
	Release = "release"
	// Reset removes a policy's state.
	Reset = "reset"
)

// Finish is added to a request that must be answered however many expired holders it has to drop.
const Finish = " finish"

// AppendLimit adds a limit, and what a call asks of it, to a request. A Sample is decided here, by draw.
func AppendLimit(line []byte, l *algo.Limit, c algo.Charge, draw func() int64) []byte {
	if len(line) > 0 {
		line = append(line, ' ')
	}
	line = append(line, l.Kind.String()...)
	if l.Kind == algo.Sample {
		return appendFlag(line, " refuses", l.Sample(draw()).Limited)
	}
	line = appendNumber(line, " size=", l.Size, algo.None)
	line = appendNumber(line, " count=", l.Count, 0)
	line = appendNumber(line, " period=", l.Period, 0)
	line = appendNumber(line, " maxwait=", l.MaxWait, 0)
	line = appendNumber(line, " own=", l.OwnCost, 0)
	line = appendNumber(line, " cost=", c.Cost, 1)
	line = appendNumber(line, " age=", c.Age, 0)
	line = appendFlag(line, " sliding", l.Sliding)
	line = appendFlag(line, " peek", c.Peek)
	line = appendFlag(line, " force", c.Force)
	return appendFlag(line, " block", c.Block)
}

// AppendPolicy writes the request that applies a policy.
func AppendPolicy(line []byte, policy *algo.Policy, c algo.Charge, draw func() int64) []byte {
	line = append(line, Policy...)
	for i := range policy.Limits {
		l := &policy.Limits[i]
		if charge, reached := l.InPolicy(c); reached {
			line = AppendLimit(line, l, charge, draw)
		} else {
			line = append(AppendLimit(line, l, algo.Charge{Cost: 1}, func() int64 { return 0 }), " skip"...)
		}
	}
	return line
}

func appendNumber(line []byte, name string, value, unsaid int64) []byte {
	if value == unsaid {
		return line
	}
	return strconv.AppendInt(append(line, name...), value, 10)
}

func appendFlag(line []byte, name string, set bool) []byte {
	if set {
		return append(line, name...)
	}
	return line
}

// Answer is the script's reply to one request. For Release and Reset, Limited says that there was something to remove.
type Answer struct {
	algo.Verdict
	Position int
	// Fault is the error of a request that failed, and so changed nothing.
	Fault string
}

// AnswerValues is how many values of the script's reply make one Answer.
const AnswerValues = 7

// ErrBadReply says that a reply did not come from the script.
var ErrBadReply = errors.New("the reply is not the limiter script's")

// Read takes one answer from the encoded members of the script's reply.
func (a *Answer) Read(encoded []byte) (rest []byte, err error) {
	var values [AnswerValues]int64
	a.Fault = ""
	for i := range values {
		var element resp.Element
		var ok bool
		element, encoded, ok = resp.ReadElement(encoded)
		switch {
		case element.Kind == resp.KindInt:
			values[i] = element.Int
		case element.Kind == resp.KindBulk: // past 2^53
			values[i], ok = resp.ParseInt(element.Text)
		case element.Kind == resp.KindError && i == 0:
			a.Fault = string(element.Text)
		default:
			ok = false
		}
		if !ok {
			return nil, ErrBadReply
		}
	}
	a.Verdict = algo.Verdict{Limited: values[0] == 1, Limit: values[1], Remaining: values[2], RetryAfter: values[3], ResetAfter: values[4], Wait: values[5]}
	a.Position = int(values[6])
	return encoded, nil
}
