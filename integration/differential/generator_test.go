package differential_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// A form is a command with placeholders. "$name" draws from a vocabulary, "a|b" is either word,
// "?" before a word makes it optional, "*" repeats it, and "," joins words that go together.
var (
	keyForms = []string{
		"del|unlink $key ?$key", "exists|touch $key *$key", "type $key", "rename|renamenx $key $key", "persist $key", "dbsize",
		"expire $key $seconds ?$when ?$when", "pexpire $key $millis ?$when", "expireat $key $atSeconds ?$when", "pexpireat $key $atMillis ?$when",
	}
	stringForms = []string{
		"get|getdel|strlen|digest $string", "mget $key *$key", "mset|msetnx $string $value *$string,$value", "setnx|getset $string $value",
		"set $string $value ?$condition ?get ?$expiry|keepttl", "set $string $value *nx|xx|get|keepttl|$expiry|$expiry",
		"set $string $value ifdeq|ifdne short", "delex $string ifdeq short", // with GET, Redis would reply twice
		"setex $string $seconds $value", "psetex $string $millis $value", "getex $string *$expiry|persist", "delex $string ?$comparison",
		"incr|decr $string", "incrby|decrby $string $integer", "incrbyfloat $string $float", "set $string $integer|$float",
		"increx $string ?byint,$integer ?lbound,$integer ?ubound,$integer ?saturate ?$expiry|persist ?enx",
		"increx $string byfloat,$float ?lbound,$float ?ubound,$float ?saturate ?$expiry",
		"increx $string *byint,$integer|byfloat,$float|lbound,$integer|ubound,$float|saturate|enx|persist|$expiry",
	}
	hashForms = []string{
		"hset|hmset $hash $member $value *$member,$value", "hsetnx $hash $member $value", "hget|hexists|hstrlen $hash $member",
		"hmget|hdel $hash $member *$member", "hgetall|hkeys|hvals|hlen $hash", "hincrby $hash $member $integer", "hincrbyfloat $hash $member $float",
	}
	listForms = []string{
		"lpush|rpush $list $value *$value", "lpop|rpop $list ?$index", "llen $list", "lindex $list $index", "lrange $list $index $index",
		"ltrim $list $index $index|-1|-2", "lset $list 0|-1|$small $value", "lrem $list $index $value",
	}
	sortedSetForms = []string{
		"zadd $zset $score $member *$score,$member", "zadd $zset *nx|xx|gt|lt|ch|incr $score $member ?$score,$member", "zincrby $zset $score $member",
		"zscore $zset $member", "zmscore|zrem $zset $member *$member", "zcard $zset", "zrank|zrevrank $zset $member ?withscore",
		"zpopmin|zpopmax $zset ?$index", "zcount|zcount|zremrangebyscore $zset $bound $bound", "zremrangebyrank $zset $index $index",
		"zrange|zrevrange $zset $index $index ?withscores", "zrange $zset $index $index *rev|withscores|byscore|$limit",
		"zrange $zset $bound $bound byscore ?rev ?$limit ?withscores", "zrangebyscore|zrevrangebyscore $zset $bound $bound ?withscores ?$limit",
	}
	// Ranges by name are only defined where all scores are equal, so they keep to a key of their own.
	lexForms = []string{
		"zadd lex 0 $member *0,$member", "zrange lex $lex $lex bylex ?rev ?$limit ?withscores", "zrangebylex|zrevrangebylex lex $lex $lex ?$limit",
		"zlexcount|zlexcount|zremrangebylex lex $lex $lex", "zrank lex $member",
	}
	// These stay out of transactions, since their replies are not compared byte for byte.
	looseForms = []string{
		"ttl|pttl|expiretime|pexpiretime $key", "keys $pattern", "scan 0 count 100000 ?match,$pattern ?type,string|type,HASH|type,zset|type,list|type,set",
	}
	sessionForms = []string{
		"select 0|0|0|1|16|x", "watch $key ?$key", "watch $key", "unwatch", "ping ?$value", "echo $value", "nosuch $value",
	}
	rareForms = []string{"flushdb|flushall ?sync|async|now", "multi|exec|discard extra", "select 1", "scan x|-1|0 count 0|x"}

	vocabularies = map[string]string{
		"key": "s1|s2|h1|h2|l1|l2|z1|z2|", "string": "s1|s2|s1|s2|s1|$key", "hash": "h1|h2|h1|h2|h1|$key",
		"list": "l1|l2|l1|l2|l1|$key", "zset": "z1|z2|z1|z2|z1|$key",
		"when": "nx|xx|gt|lt|NX|Gt", "expiry": "ex,$seconds|px,$millis|exat,$atSeconds|PXAT,$atMillis",
		"seconds": "$later|$later|$later|$never", "millis": "$laterMillis|$laterMillis|$laterMillis|$never",
		"atSeconds": "4000000000|4000000001|90000000000|9000000000000000|1|$never",
		"atMillis":  "4000000000000|4000000000499|4000000000500|70368744177664|70368744177665|9000000000000000000|1|0|-5|x",
		"never":     "0|-1|9223372036854775807|-9223372036854775808|1.5",
		"condition": "nx|xx|$comparison", "comparison": "ifeq,$value|ifne,$value|ifdeq,$digest|ifdne,$digest",
		"digest": "9555e8555c62dcfd|9555E8555C62DCFD|0000000000000000",
		"value":  "hello|hello|$small|$small|$float||$long", "member": "a|b|c||$name|$name|$name|$name|$long",
		"integer": "$small|$small|$small|$small|9223372036854775807|-9223372036854775808|9223372036854775800|$odd",
		"odd":     "|+1|01|-0|1_0|1.|.5|.|-|1e|0x10|0x1.8p1|0x_1|0b1|1p3|nan|inf|-inf|+Infinity|1e400|1e-400|1e5000|9223372036854775808|x",
		"float":   "$small|$decimal|$decimal|$decimal|0.1|1e3|-2.5E-7|1e-18|1e25|$odd",
		"score":   "$small|$small|$small|$small|$small|1.5|-0.25|0.1|1e3|1700000000123456|1e22|5e-324|inf|-inf|1e400|nan|x",
		"bound":   "$score|$score|$open|-inf|+inf|(|$odd", "lex": "-|+|[a|(a|[|(|$lexName|$lexName|$lexName|a|+a",
		"index": "0|1|-1|2|$small|$small|$small|9223372036854775807|-9223372036854775807|x", "limit": "limit,$index,$index",
		"pattern": `*|s*|?1|[hl]?|[^s]*|[a-l]1|[z-h]*|*[12|\s1|l*x|*1*|[\]s]2|[]|[^]?|s\`,
	}
)

// generator makes one seeded sequence of commands.
type generator struct {
	*rand.Rand
	forms   []string
	members int // how many names collections draw from
	moments int
}

func (g *generator) pick(choices []string) string { return choices[g.IntN(len(choices))] }

func (g *generator) fill(form string) (words []string) {
	for part := range strings.SplitSeq(form, " ") {
		times := 1
		switch part[0] {
		case '?':
			times, part = g.IntN(2), part[1:]
		case '*':
			times, part = g.IntN(4), part[1:]
		}
		for range times {
			words = g.expand(words, part)
		}
	}
	return words
}

func (g *generator) expand(words []string, choices string) []string {
	for word := range strings.SplitSeq(g.pick(strings.Split(choices, "|")), ",") {
		name, placeholder := strings.CutPrefix(word, "$")
		switch vocabulary, listed := vocabularies[name]; {
		case !placeholder:
			words = append(words, word)
		case listed:
			words = g.expand(words, vocabulary)
		default:
			words = append(words, g.invent(name))
		}
	}
	return words
}

func (g *generator) invent(kind string) string {
	switch kind {
	case "small":
		return strconv.Itoa(g.IntN(2*g.members+1) - g.members)
	case "open":
		return "(" + g.invent("small")
	case "decimal":
		return strconv.FormatFloat(g.NormFloat64()*float64(g.Int64N(1<<g.IntN(50)+1)), 'f', g.IntN(20), 64)
	case "name":
		return fmt.Sprintf("m\xff%d", g.IntN(g.members))
	case "lexName":
		return g.pick([]string{"(", "["}) + g.invent("name")
	case "long":
		return strings.Repeat("v", []int{100, 255, 256, 1100}[g.IntN(4)])
	case "later":
		// No two are close, so that the servers' clocks cannot order them differently.
		g.moments++
		return strconv.Itoa((g.moments*7919%100_003 + 1) * 1000)
	case "laterMillis":
		return g.invent("later") + "000"
	}
	panic("no vocabulary " + kind)
}

// command draws a command, and now and then drops, adds or spoils an argument.
func (g *generator) command() []string {
	words := g.fill(g.pick(g.forms))
	if g.IntN(12) != 0 || words[0] == "zadd" && words[1] == "lex" || slices.Contains(words, "ifdeq") || slices.Contains(words, "ifdne") {
		return words
	}
	switch at := g.IntN(len(words)); {
	case at == 0:
		return append(words, "junk")
	case g.IntN(2) == 0:
		return words[:at]
	default:
		words[at] = g.pick([]string{"junk", "", "-1"})
		return words
	}
}

// filling grows a collection of each kind to about the number of members.
func (g *generator) filling() [][]string {
	commands := [][]string{g.fill("hset h1|h2"), g.fill("rpush l1|l2"), g.fill("zadd z1|z2"), g.fill("zadd lex")}
	for range g.members {
		for i, form := range []string{"$name $small", "$small", "$small $name", "0 $name"} {
			commands[i] = append(commands[i], g.fill(form)...)
		}
	}
	return commands
}

func (g *generator) transaction() [][]string {
	commands := [][]string{{"multi"}}
	for range g.IntN(5) {
		switch g.IntN(10) {
		case 0:
			commands = append(commands, g.fill(g.pick(sessionForms)))
		case 1:
			commands = append(commands, g.fill("multi|unwatch|ping"))
		default:
			commands = append(commands, g.command())
		}
	}
	return append(commands, g.fill("exec|exec|exec|exec|exec|exec|discard|exec,extra"))
}

// script is the next commands of one connection.
func (g *generator) script(length int) (commands [][]string) {
	for len(commands) < length {
		switch chance := g.IntN(200); {
		case chance < 1:
			commands = append(commands, g.fill(g.pick(rareForms)))
		case chance < 3:
			commands = append(commands, g.fill("exec|discard"))
		case chance < 6:
			commands = append(commands, g.filling()...)
		case chance < 20:
			commands = append(commands, g.transaction()...)
		case chance < 32:
			commands = append(commands, g.fill(g.pick(sessionForms)))
		case chance < 44:
			commands = append(commands, g.fill(g.pick(looseForms)))
		default:
			commands = append(commands, g.command())
		}
	}
	return commands
}
