// Command settle reserves an estimated cost before a job, and settles the real cost after it.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

// metered runs a job against a budget of 10,000 tokens in any hour. The job returns what it used.
func metered(ctx context.Context, sluice *redis.Client, estimate int64, job func() int64) error {
	sent := time.Now()
	reply, err := sluice.Do(ctx, "CL.WINDOW", "tokens:ann", 10000, "1h", "SLIDING", "COST", estimate).Int64Slice()
	if err != nil {
		return err
	}
	if reply[0] == 1 {
		fmt.Printf("refused %d, %d left\n", estimate, reply[2])
		return nil
	}
	used := job()

	// A negative difference is a refund, which needs AGE. A positive one is already spent, so it needs FORCE.
	// AGE counts back from when the refund arrives, so it has three seconds to spare for the trip.
	age := fmt.Sprintf("%dms", time.Since(sent).Milliseconds()+3000)
	reply, err = sluice.Do(ctx, "CL.WINDOW", "tokens:ann", 10000, "1h", "SLIDING", "COST", used-estimate, "AGE", age, "FORCE").Int64Slice()
	if err != nil {
		return err
	}
	fmt.Printf("reserved %d, used %d, %d left\n", estimate, used, reply[2])
	return nil
}

func main() {
	sluice := redis.NewClient(&redis.Options{Addr: cmp.Or(os.Getenv("SLUICE_ADDR"), "127.0.0.1:7379"), MaxRetries: -1})
	for _, used := range []int64{2500, 5200, 100} {
		if err := metered(context.Background(), sluice, 4000, func() int64 { return used }); err != nil {
			log.Fatal(err)
		}
	}
}
