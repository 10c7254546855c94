package command

import (
	"bytes"
	"math"
	"sort"

	"sluice/store"
)

func init() {
	const members, rankSyntax = "key member [member ...]", "key member [WITHSCORE]"
	register("sorted-set",
		keyed("zadd", -4, Write|Grows, addMembers,
			"key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", "Adds members, or changes their scores."),
		keyed("zincrby", 4, Write|Grows, func(c *Context) { scoring{increment: true}.parseAndApply(c) },
			"key increment member", "Adds to a member's score."),
		keyed("zrem", -3, Write, func(c *Context) { removeMembers(c, store.SortedSet) }, members, "Removes members."),
		keyed("zcard", 2, 0, func(c *Context) { countEntries(c, store.SortedSet) }, "key", "Counts members."),
		keyed("zscore", 3, 0, getScore, "key member", "Returns a member's score."),
		keyed("zmscore", -3, 0, getScores, members, "Returns several members' scores."),
		keyed("zrank", -3, 0, func(c *Context) { getRank(c, false) }, rankSyntax, "Returns a member's index, lowest score first."),
		keyed("zrevrank", -3, 0, func(c *Context) { getRank(c, true) }, rankSyntax, "Returns a member's index, highest score first."),
		keyed("zpopmin", -2, Write, func(c *Context) { popMembers(c, false) }, "key [count]", "Removes and returns the lowest members."),
		keyed("zpopmax", -2, Write, func(c *Context) { popMembers(c, true) }, "key [count]", "Removes and returns the highest members."),
	)
}

// scoreRank maps scores to integers in the same order. Both zeros have one rank.
func scoreRank(score float64) int64 {
	magnitude := int64(math.Float64bits(score) & math.MaxInt64)
	if score < 0 {
		return -magnitude
	}
	return magnitude
}

func rankScore(rank int64) float64 {
	if rank < 0 {
		return -math.Float64frombits(uint64(-rank))
	}
	return math.Float64frombits(uint64(rank))
}

// scoring is the options of ZADD.
type scoring struct{ nx, xx, gt, lt, countChanged, increment bool }

func addMembers(c *Context) { scoring{}.parseAndApply(c) }

// parse reads the options, and returns the scores and members behind them or an error's text.
func (s *scoring) parse(words [][]byte) (pairs [][]byte, problem string) {
	for pairs = words; len(pairs) > 0 && s.take(pairs[0]); {
		pairs = pairs[1:]
	}
	switch {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		return nil, errSyntax
	case s.nx && s.xx:
		return nil, "ERR XX and NX options at the same time are not compatible"
	case s.nx && (s.gt || s.lt) || s.gt && s.lt:
		return nil, "ERR GT, LT, and/or NX options at the same time are not compatible"
	case s.increment && len(pairs) > 2:
		return nil, "ERR INCR option supports a single increment-element pair"
	}
	return pairs, ""
}

func (s *scoring) take(word []byte) bool {
	switch {
	case is(word, "nx"):
		s.nx = true
	case is(word, "xx"):
		s.xx = true
	case is(word, "gt"):
		s.gt = true
	case is(word, "lt"):
		s.lt = true
	case is(word, "ch"):
		s.countChanged = true
	case is(word, "incr"):
		s.increment = true
	default:
		return false
	}
	return true
}

func (s scoring) parseAndApply(c *Context) {
	pairs, problem := s.parse(c.Args[2:])
	if problem != "" {
		c.Out.Error(problem)
		return
	}
	scores := make([]float64, 0, 8)
	for i := 0; i < len(pairs); i += 2 {
		score, inRange, ok := readDouble(pairs[i])
		if !ok || !inRange {
			c.Out.Error(errNotFloat)
			return
		}
		scores = append(scores, score)
	}
	set := c.find(c.Args[1])
	if !c.holds(&set, store.SortedSet) {
		return
	}
	if s.increment {
		switch score, allowed, _ := s.apply(&set, pairs[1], scores[0]); {
		case math.IsNaN(score):
			c.Out.Error("ERR resulting score is not a number (NaN)")
		case allowed:
			c.Out.Double(score)
		default:
			c.Out.Null()
		}
		return
	}
	var total int64
	for i, score := range scores {
		if _, _, counts := s.apply(&set, pairs[2*i+1], score); counts {
			total++
		}
	}
	c.Out.Int(total)
}

// apply scores one member if the options allow it, and reports whether ZADD's reply counts that.
func (s scoring) apply(set *store.Item, member []byte, score float64) (result float64, allowed, counts bool) {
	entry, found := set.Lookup(member)
	if found && s.nx || !found && s.xx {
		return 0, false, false
	}
	if found {
		old := rankScore(entry.Rank)
		if s.increment {
			score += old
		}
		if math.IsNaN(score) || s.gt && score <= old || s.lt && score >= old {
			return score, false, false
		}
		if score == old {
			return score, true, false
		}
	}
	set.SetEntry(store.SortedSet, store.Entry{Member: member, Rank: scoreRank(score)}, set.Expiry)
	return score, true, !found || s.countChanged
}

func (c *Context) writeScore(set *store.Item, member []byte) {
	if entry, found := set.Lookup(member); found {
		c.Out.Double(rankScore(entry.Rank))
	} else {
		c.Out.Null()
	}
}

func getScore(c *Context) {
	if set := c.find(c.Args[1]); c.holds(&set, store.SortedSet) {
		c.writeScore(&set, c.Args[2])
	}
}

func getScores(c *Context) {
	if set := c.find(c.Args[1]); c.holds(&set, store.SortedSet) {
		c.Out.Array(len(c.Args) - 2)
		for _, member := range c.Args[2:] {
			c.writeScore(&set, member)
		}
	}
}

// searchMember finds the first index whose member is not below this one (or is above it, if after
// is set), among entries of one score.
func searchMember(set *store.Item, within indexRange, member []byte, after bool) int {
	return within.from + sort.Search(within.len(), func(i int) bool {
		order := bytes.Compare(set.At(within.from+i).Member, member)
		return order > 0 || order == 0 && !after
	})
}

func getRank(c *Context, backwards bool) {
	withScore := len(c.Args) == 4
	if len(c.Args) > 4 {
		c.Out.Error(wrongArity(c.Spec))
		return
	}
	if withScore && !is(c.Args[3], "withscore") {
		c.Out.Error(errSyntax)
		return
	}
	set := c.find(c.Args[1])
	if !c.holds(&set, store.SortedSet) {
		return
	}
	entry, found := set.Lookup(c.Args[2])
	if !found {
		if withScore {
			c.Out.NullArray()
		} else {
			c.Out.Null()
		}
		return
	}
	index := searchMember(&set, indexRange{set.Search(entry.Rank), set.Search(entry.Rank + 1)}, entry.Member, false)
	if backwards {
		index = set.Len() - 1 - index
	}
	if withScore {
		c.Out.Array(2)
	}
	if c.Out.Int(int64(index)); withScore {
		c.Out.Double(rankScore(entry.Rank))
	}
}

func writeMember(c *Context, entry store.Entry) { c.Out.Bulk(entry.Member) }

func writeMemberAndScore(c *Context, entry store.Entry) {
	c.Out.Bulk(entry.Member)
	c.Out.Double(rankScore(entry.Rank))
}

func writeScoredPair(c *Context, entry store.Entry) {
	c.Out.Array(2)
	writeMemberAndScore(c, entry)
}

// writeScored writes members with their scores, as pairs or in one flat array.
func (c *Context) writeScored(set *store.Item, members indexRange, backwards, pairs bool) bool {
	if pairs {
		c.Out.Array(members.len())
		return c.writeEntries(set, members, backwards, writeScoredPair)
	}
	c.Out.Array(2 * members.len())
	return c.writeEntries(set, members, backwards, writeMemberAndScore)
}

func popMembers(c *Context, highest bool) {
	if len(c.Args) > 3 {
		c.Out.Error(errSyntax)
		return
	}
	count, counted, ok := int64(1), len(c.Args) == 3, true
	if counted {
		count, ok = c.popCount(c.Args[2])
	}
	if set := c.find(c.Args[1]); ok && c.holds(&set, store.SortedSet) {
		if popped := endEntries(&set, count, highest); c.writeScored(&set, popped, highest, counted && c.Out.RESP3) {
			set.RemoveRange(popped.from, popped.to)
		}
	}
}
