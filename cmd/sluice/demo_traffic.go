package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const trafficInterval = 50 * time.Millisecond

var demoPolicies = []string{
	"api BUCKET 40 20 1s AND WINDOW 50000 1h",
	"llm WINDOW 120 1m SLIDING COST 1 AND BUCKET 20000 90000 1m",
	"login WINDOW 5 1m SLIDING",
	"search SHADOW WINDOW 8 1s",
}

// demoCallers are the kinds of call that the demo makes. Of each kind's callers, a few are much
// busier than the rest. The traffic swells and ebbs over each kind's tide.
var demoCallers = []struct {
	command   string // with the caller's number
	callers   uint64
	perSecond float64
	tide      time.Duration
}{
	{"CL.CHECK api tenant:%d", 250, 420, 47 * time.Second},
	{"CL.CHECK llm team:%d COST 900", 40, 16, 31 * time.Second},
	{"CL.CHECK login 203.0.113.%d", 250, 10, 19 * time.Second},
	{"CL.CHECK search tenant:%d", 250, 80, 71 * time.Second},
	{"CL.THROTTLE ip:198.51.100.%d 30 15 1", 250, 260, 29 * time.Second},
}

func commandWords(line string) (words []any) {
	for word := range strings.FieldsSeq(line) {
		words = append(words, word)
	}
	return words
}

func storeDemoPolicies(ctx context.Context, client *redis.Client) error {
	for _, policy := range demoPolicies {
		if err := client.Do(ctx, commandWords("CL.POLICY SET "+policy)...).Err(); err != nil {
			return fmt.Errorf("cannot store the demo's policies: %w", err)
		}
	}
	return nil
}

// makeTraffic calls until ctx ends, and moves to the next node when one fails.
func makeTraffic(ctx context.Context, nodes []*demoNode) {
	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	for started, at := time.Now(), 0; pause(ctx, trafficInterval); {
		calls := nodes[at].client.Pipeline()
		for _, kind := range demoCallers {
			swell := 1 + math.Sin(2*math.Pi*time.Since(started).Seconds()/kind.tide.Seconds())/2
			popularity := rand.NewZipf(random, 1.15, 1.5, kind.callers-1)
			for range int(kind.perSecond*swell*trafficInterval.Seconds() + random.Float64()) {
				calls.Do(ctx, commandWords(fmt.Sprintf(kind.command, (popularity.Uint64()*37+kind.callers/3)%kind.callers+1))...)
			}
		}
		if _, err := calls.Exec(ctx); err != nil {
			at = (at + 1) % len(nodes)
		}
	}
}
