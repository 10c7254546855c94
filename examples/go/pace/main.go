// Command pace spaces calls to someone else's API at 10 a second, across every process that shares the key.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// waitForTurn takes one of 3 places in the queue, and returns when it is the caller's turn.
func waitForTurn(ctx context.Context, sluice *redis.Client) error {
	for {
		reply, err := sluice.Do(ctx, "CL.LEAKY", "partner-api", 3, 10, "1s").Int64Slice()
		if err != nil {
			return err
		}
		limited, retryMs, waitMs := reply[0] == 1, reply[3], reply[5]
		select {
		case <-time.After(time.Duration(max(retryMs, waitMs)) * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
		if !limited {
			return nil
		}
	}
}

func main() {
	sluice := redis.NewClient(&redis.Options{Addr: cmp.Or(os.Getenv("SLUICE_ADDR"), "127.0.0.1:7379"), MaxRetries: -1})
	start := time.Now()
	var callers sync.WaitGroup
	for range 6 {
		callers.Go(func() {
			if err := waitForTurn(context.Background(), sluice); err != nil {
				log.Fatal(err)
			}
			fmt.Printf("called at %d ms\n", time.Since(start).Milliseconds())
		})
	}
	callers.Wait()
}
