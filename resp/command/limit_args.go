package command

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"sluice/algo"
)

// limitArgs reads the arguments of a CL.* command by position. After the first fault every read returns zero.
type limitArgs struct {
	rest  [][]byte
	fault string
}

func (a *limitArgs) fail(format string, values ...any) {
	if a.fault == "" {
		a.fault, a.rest = fmt.Sprintf(format, values...), nil
	}
}

// finish turns a fault, or an argument left over, into an error that shows the right form.
func (a *limitArgs) finish(usage string) error {
	if len(a.rest) > 0 {
		a.fail("unexpected argument %s", quoteWord(a.rest[0]))
	}
	if a.fault == "" {
		return nil
	}
	return fmt.Errorf("ERR %s. Usage: %s", a.fault, usage)
}

// quoteWord shows the start of a user's word in an error, as plain ASCII.
func quoteWord(word []byte) string {
	if len(word) > maxQuotedBytes {
		return strconv.QuoteToASCII(string(word[:maxQuotedBytes])) + "..."
	}
	return strconv.QuoteToASCII(string(word))
}

func (a *limitArgs) word(name string) []byte {
	if len(a.rest) == 0 {
		a.fail("wrong number of arguments: %s is missing", name)
		return nil
	}
	word := a.rest[0]
	a.rest = a.rest[1:]
	return word
}

// nextIs reports whether the next word is a keyword, given in lower case.
func (a *limitArgs) nextIs(keyword string) bool { return len(a.rest) > 0 && is(a.rest[0], keyword) }

// take reads the next word if it is the keyword.
func (a *limitArgs) take(keyword string) bool {
	found := a.nextIs(keyword)
	if found {
		a.rest = a.rest[1:]
	}
	return found
}

func (a *limitArgs) key(name string) []byte {
	key := a.word(name)
	if len(key) > MaxKeyBytes {
		a.fail("%s is longer than %d bytes", name, MaxKeyBytes)
	}
	return key
}

func (a *limitArgs) integer(name string, least, most int64) int64 {
	word := a.word(name)
	n, size := leadingDigits(word)
	ok := size > 0 && size == len(word)
	if !ok {
		var err error
		n, err = strconv.ParseInt(string(word), 10, 64)
		ok = err == nil
	}
	if !ok || n < least || n > most {
		a.fail("%s must be an integer from %d to %d, not %s", name, least, most, quoteWord(word))
		return 0
	}
	return n
}

// leadingDigits reads the digits that start a word, as many as cannot overflow.
func leadingDigits(word []byte) (n int64, size int) {
	for ; size < len(word) && size < 18 && word[size]-'0' <= 9; size++ {
		n = n*10 + int64(word[size]-'0')
	}
	return n, size
}

// scaledDecimal returns a decimal number times unit, rounded down, and whether that rounding lost nothing.
// It returns -1 if the word is no such number, or the result does not fit.
func scaledDecimal(word []byte, unit int64) (scaled int64, exact bool) {
	whole, size := leadingDigits(word)
	if whole >= 1<<19 && whole >= math.MaxInt64/unit { // no unit reaches 2^44, so most numbers skip the division
		return -1, false
	}
	if size == len(word) && size > 0 {
		return whole * unit, true
	}
	if len(word) < 2 || word[size] != '.' {
		return -1, false
	}
	var part int64
	exact = true
	for i := len(word) - 1; i > size; i-- {
		if word[i]-'0' > 9 {
			return -1, false
		}
		part += int64(word[i]-'0') * unit
		part, exact = part/10, exact && part%10 == 0
	}
	return whole*unit + part, exact
}

// duration reads seconds, or a number with a unit, as microseconds rounded down.
func (a *limitArgs) duration(name string, most int64) (micros int64, exact bool) {
	word := a.word(name)
	number, unit := word, int64(algo.Second)
	if last := len(word) - 1; last > 0 && word[last] > '9' {
		number = word[:last]
		switch word[last] | 0x20 {
		case 's':
			if word[last-1]|0x20 == 'm' {
				number, unit = word[:last-1], algo.Millisecond
			}
		case 'm':
			unit = algo.Minute
		case 'h':
			unit = algo.Hour
		case 'd':
			unit = algo.Day
		default:
			number = nil
		}
	}
	micros, exact = scaledDecimal(number, unit)
	if micros < 0 || micros > most || micros == most && !exact {
		a.fail("%s must be a duration of at most %dd, in seconds or with a unit (60, 0.5, 250ms, 1.5m, 2h, 1d), not %s",
			name, most/algo.Day, quoteWord(word))
		return 0, true
	}
	return micros, exact
}

func (a *limitArgs) durationRoundedUp(name string, most int64) int64 {
	micros, exact := a.duration(name, most)
	if !exact {
		micros++
	}
	return micros
}

func (a *limitArgs) period() int64 {
	micros, exact := a.duration("period", algo.MaxPeriod)
	if micros == 0 || !exact {
		a.fail("period must be a whole number of microseconds, and more than 0")
	}
	return micros
}

func (a *limitArgs) percent() int64 {
	word := a.word("percent")
	chance, exact := scaledDecimal(word, algo.Certain/100)
	if chance < 0 || chance > algo.Certain || chance == algo.Certain && !exact {
		a.fail("percent must be a number from 0 to 100, not %s", quoteWord(word))
	}
	return chance
}

// rate reads the count and the period of a limit whose size, named sizeName, is already read.
func (a *limitArgs) rate(l *algo.Limit, sizeName string) {
	l.Count = a.integer("count", 1, algo.MaxCount)
	l.Period = a.period()
	if a.fault == "" && !l.RefillsInTime() {
		a.fail("%s would take more than 1000 years to refill at this count and period", sizeName)
	}
}

// thresholds reads the arguments that follow a limit's key, up to its holder or its options.
func (a *limitArgs) thresholds(l *algo.Limit) {
	switch l.Kind {
	case algo.Throttle:
		l.Size = a.integer("max_burst", -1, algo.MaxSize) + 1
		a.rate(l, "max_burst")
	case algo.Window:
		l.Size = a.integer("limit", 0, algo.MaxSize)
		l.Period = a.period()
	case algo.Bucket:
		l.Size = a.integer("capacity", 0, algo.MaxSize)
		a.rate(l, "capacity")
	case algo.Leaky:
		l.Size = a.integer("queue", 0, algo.MaxSize) + 1
		a.rate(l, "queue")
	case algo.Acquire:
		l.Size = a.integer("limit", 0, algo.MaxSize)
		if l.Period = a.durationRoundedUp("ttl", algo.MaxPeriod); l.Period == 0 {
			a.fail("ttl must be more than 0")
		}
	case algo.Sample:
		l.Chance = a.percent()
	}
}

// kind reads the word that starts one limit of several.
func (a *limitArgs) kind() algo.Kind {
	switch {
	case a.take("window"):
		return algo.Window
	case a.take("bucket"):
		return algo.Bucket
	case a.take("leaky"):
		return algo.Leaky
	case a.take("acquire"):
		return algo.Acquire
	case a.take("sample"):
		return algo.Sample
	}
	a.fail("a limit starts with its kind, not %s", quoteWord(a.word("a limit")))
	return 0
}

// limitOptions is a set of the options below.
type limitOptions uint8

const (
	optionCost limitOptions = 1 << iota
	optionSliding
	optionMaxWait
	optionAge
	optionForce
	optionBlock
)

var (
	optionWords   = [...]string{"cost", "sliding", "maxwait", "age", "force", "block"}
	optionsOfKind = [algo.Sample + 1]limitOptions{
		algo.Window:  optionCost | optionSliding | optionAge | optionForce,
		algo.Bucket:  optionCost | optionMaxWait | optionAge | optionForce | optionBlock,
		algo.Leaky:   optionCost | optionBlock,
		algo.Acquire: optionCost,
	}
)

// options reads options up to the end or an AND, and returns those that were given. c.Cost is left as written.
func (a *limitArgs) options(allowed limitOptions, l *algo.Limit, c *algo.Charge) (given limitOptions) {
	*c = algo.Charge{Cost: 1}
	for len(a.rest) > 0 && !a.nextIs("and") {
		i := 0
		for i < len(optionWords) && !a.take(optionWords[i]) {
			i++
		}
		option := limitOptions(1) << i
		switch {
		case i == len(optionWords):
			a.fail("unknown option %s", quoteWord(a.rest[0]))
		case allowed&option == 0:
			a.fail("%s is not an option here", strings.ToUpper(optionWords[i]))
		case given&option != 0:
			a.fail("%s is given twice", strings.ToUpper(optionWords[i]))
		case option == optionCost:
			c.Cost = a.integer("COST", math.MinInt64, math.MaxInt64)
		case option == optionSliding:
			l.Sliding = true
		case option == optionMaxWait:
			l.MaxWait, _ = a.duration("MAXWAIT", algo.MaxPeriod)
		case option == optionAge:
			c.Age = a.durationRoundedUp("AGE", algo.MaxRefill)
		case option == optionForce:
			c.Force = true
		case option == optionBlock:
			c.Block = true
		}
		given |= option
	}
	return given
}
