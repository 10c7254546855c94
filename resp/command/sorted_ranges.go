package command

import (
	"bytes"

	"sluice/resp"
	"sluice/store"
)

// rangeBy says what the two ends of a sorted set's range are.
type rangeBy uint8

const (
	byChoice rangeBy = iota // ZRANGE's options decide
	byIndex
	byScore
	byLex
)

func init() {
	const limit = " [LIMIT offset count]"
	list := func(by rangeBy, backwards bool) func(*Context) {
		return func(c *Context) { listMembers(c, memberQuery{by: by, backwards: backwards, limit: -1}) }
	}
	count := func(by rangeBy) func(*Context) { return func(c *Context) { countRange(c, by) } }
	remove := func(by rangeBy) func(*Context) { return func(c *Context) { removeRange(c, by) } }
	register("sorted-set",
		keyed("zrange", -4, 0, list(byChoice, false), "key start stop [BYSCORE | BYLEX] [REV]"+limit+" [WITHSCORES]", "Returns a range of members."),
		keyed("zrevrange", -4, 0, list(byIndex, true), "key start stop [WITHSCORES]", "Returns members by index, highest first."),
		keyed("zrangebyscore", -4, 0, list(byScore, false), "key min max [WITHSCORES]"+limit, "Returns members by score."),
		keyed("zrevrangebyscore", -4, 0, list(byScore, true), "key max min [WITHSCORES]"+limit, "Returns members by score, highest first."),
		keyed("zrangebylex", -4, 0, list(byLex, false), "key min max"+limit, "Returns members by name."),
		keyed("zrevrangebylex", -4, 0, list(byLex, true), "key max min"+limit, "Returns members by name, last first."),
		keyed("zcount", 4, 0, count(byScore), "key min max", "Counts members by score."),
		keyed("zlexcount", 4, 0, count(byLex), "key min max", "Counts members by name."),
		keyed("zremrangebyrank", 4, Write, remove(byIndex), "key start stop", "Removes members by index."),
		keyed("zremrangebyscore", 4, Write, remove(byScore), "key min max", "Removes members by score."),
		keyed("zremrangebylex", 4, Write, remove(byLex), "key min max", "Removes members by name."),
	)
}

// parseScoreBound returns the rank at which a range starts, or for its upper end the first past it.
// Redis is lax here: it takes leading spaces, numbers out of range, and nothing at all as 0.
func parseScoreBound(word []byte, upper bool) (int64, bool) {
	word, exclusive := bytes.CutPrefix(word, []byte("("))
	score, ok := 0.0, true
	if len(word) > 0 {
		for len(word) > 0 && (word[0] == ' ' || word[0]-'\t' <= '\r'-'\t') {
			word = word[1:]
		}
		score, _, ok = readDouble(word)
	}
	if exclusive != upper {
		return scoreRank(score) + 1, ok
	}
	return scoreRank(score), ok
}

func isLexBound(word []byte) bool {
	return len(word) > 0 && (word[0] == '(' || word[0] == '[' || len(word) == 1 && (word[0] == '-' || word[0] == '+'))
}

func lexIndex(set *store.Item, bound []byte, upper bool) int {
	switch bound[0] {
	case '-':
		return 0
	case '+':
		return set.Len()
	}
	return searchMember(set, indexRange{0, set.Len()}, bound[1:], (bound[0] == '(') != upper)
}

// ranged parses "key low high", or "key high low" if backwards, and finds those members. If that
// fails it replies.
func (c *Context) ranged(by rangeBy, backwards bool) (set store.Item, members indexRange, ok bool) {
	if by == byIndex {
		if set, members, ok = c.indexed(store.SortedSet); ok && backwards {
			members = indexRange{set.Len() - members.to, set.Len() - members.from}
		}
		return set, members, ok
	}
	low, high := c.Args[2], c.Args[3]
	if backwards {
		low, high = high, low
	}
	set = c.find(c.Args[1])
	if by == byScore {
		from, fromOK := parseScoreBound(low, false)
		to, toOK := parseScoreBound(high, true)
		if !fromOK || !toOK {
			c.Out.Error("ERR min or max is not a float")
		} else if ok = c.holds(&set, store.SortedSet); ok {
			members = indexRange{set.Search(from), set.Search(to)}
		}
	} else if !isLexBound(low) || !isLexBound(high) {
		c.Out.Error("ERR min or max not valid string range item")
	} else if ok = c.holds(&set, store.SortedSet); ok {
		members = indexRange{lexIndex(&set, low, false), lexIndex(&set, high, true)}
	}
	members.to = max(members.from, members.to)
	return set, members, ok
}

func countRange(c *Context, by rangeBy) {
	if _, members, ok := c.ranged(by, false); ok {
		c.Out.Int(int64(members.len()))
	}
}

func removeRange(c *Context, by rangeBy) {
	if set, members, ok := c.ranged(by, false); ok {
		set.RemoveRange(members.from, members.to)
		c.Out.Int(int64(members.len()))
	}
}

// memberQuery is the options of ZRANGE and its older forms.
type memberQuery struct {
	by                    rangeBy
	backwards, withScores bool
	offset, limit         int64
}

func (q *memberQuery) parse(words [][]byte) (problem string) {
	mayReverse := q.by == byChoice
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case is(word, "withscores"):
			q.withScores = true
		case is(word, "limit") && len(words) > 2:
			var offsetOK, limitOK bool
			q.offset, offsetOK = resp.ParseInt(words[1])
			q.limit, limitOK = resp.ParseInt(words[2])
			if words = words[2:]; !offsetOK || !limitOK {
				return errNotInteger
			}
		case is(word, "rev") && mayReverse && !q.backwards:
			q.backwards = true
		case is(word, "byscore") && q.by == byChoice:
			q.by = byScore
		case is(word, "bylex") && q.by == byChoice:
			q.by = byLex
		default:
			return errSyntax
		}
	}
	if q.by == byChoice {
		q.by = byIndex
	}
	switch {
	case q.by == byIndex && q.limit != -1:
		return "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX"
	case q.by == byLex && q.withScores:
		return "ERR syntax error, WITHSCORES not supported in combination with BYLEX"
	}
	return ""
}

// page applies LIMIT.
func (q *memberQuery) page(members indexRange) indexRange {
	if q.by == byIndex {
		return members
	}
	if q.offset < 0 || q.offset >= int64(members.len()) {
		return indexRange{}
	}
	skipped := int(q.offset)
	count := members.len() - skipped
	if q.limit >= 0 {
		count = int(min(int64(count), q.limit))
	}
	if q.backwards {
		return indexRange{members.to - skipped - count, members.to - skipped}
	}
	return indexRange{members.from + skipped, members.from + skipped + count}
}

func listMembers(c *Context, query memberQuery) {
	if problem := query.parse(c.Args[4:]); problem != "" {
		c.Out.Error(problem)
		return
	}
	set, members, ok := c.ranged(query.by, query.backwards)
	if !ok {
		return
	}
	if members = query.page(members); query.withScores {
		c.writeScored(&set, members, query.backwards, c.Out.RESP3)
	} else {
		c.Out.Array(members.len())
		c.writeEntries(&set, members, query.backwards, writeMember)
	}
}
