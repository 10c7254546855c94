// Command bursts sends the same traffic through each limiter of a running sluice, and draws what happened as SVG.
//
//	go run ./docs/bursts > docs/bursts.svg
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	step     = 100 * time.Millisecond // one column of the picture
	columns  = 100
	window   = 2 * time.Second
	jobSteps = 8 // how long an admitted call keeps its CL.ACQUIRE slot
)

// arrivals is a trickle, a burst across the edge of a window, a pause, and then twice the allowed rate.
func arrivals(column int) int {
	switch {
	case column == 3 || column == 9:
		return 1
	case column >= 17 && column < 23:
		return 4
	case column >= 50 && column < 80:
		return 1
	}
	return 0
}

// lane is one limiter, and the calls in each column: passed and waited by when they went ahead, refused by when they came.
type lane struct {
	title, command          string
	passed, waited, refused [columns]int
	releases                [columns][]string
}

func main() {
	address := flag.String("addr", "127.0.0.1:7379", "address of a sluice")
	flag.Parse()
	lanes := []*lane{
		{title: "Fixed window", command: "CL.WINDOW key 10 2s"},
		{title: "Sliding window", command: "CL.WINDOW key 10 2s SLIDING"},
		{title: "Token bucket, or GCRA", command: "CL.BUCKET key 10 5 1s"},
		{title: "Token bucket that waits", command: "CL.BUCKET key 10 5 1s MAXWAIT 1s"},
		{title: "Leaky bucket", command: "CL.LEAKY key 10 5 1s"},
		{title: "In flight, with 0.8 s jobs", command: "CL.ACQUIRE key 4 30s holder"},
		{title: "Percentage", command: "CL.SAMPLE key 50"},
	}
	if err := play(context.Background(), redis.NewClient(&redis.Options{Addr: *address, MaxRetries: -1}), lanes); err != nil {
		log.Fatal(err)
	}
	fmt.Print(draw(lanes))
}

func play(ctx context.Context, sluice *redis.Client, lanes []*lane) error {
	run, start := rand.Text(), time.Now().Truncate(window).Add(window+step/2)
	for column := range columns {
		time.Sleep(time.Until(start.Add(time.Duration(column) * step)))
		for i, l := range lanes {
			key := fmt.Sprint(run, i)
			for _, holder := range l.releases[column] {
				if err := sluice.Do(ctx, "CL.RELEASE", key, holder).Err(); err != nil {
					return err
				}
			}
			for range arrivals(column) {
				if err := l.call(ctx, sluice, key, column); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l *lane) call(ctx context.Context, sluice *redis.Client, key string, column int) error {
	holder := rand.Text()
	var args []any
	for word := range strings.FieldsSeq(strings.NewReplacer("key", key, "holder", holder).Replace(l.command)) {
		args = append(args, word)
	}
	reply, err := sluice.Do(ctx, args...).Int64Slice()
	if err != nil {
		return err
	}
	switch wait := time.Duration(reply[5]) * time.Millisecond; {
	case reply[0] == 1:
		l.refused[column]++
	case wait >= step/2:
		l.waited[min(column+int(wait.Round(step)/step), columns-1)]++
	default:
		l.passed[column]++
		if strings.Contains(l.command, "holder") {
			l.releases[column+jobSteps] = append(l.releases[column+jobSteps], holder)
		}
	}
	return nil
}
