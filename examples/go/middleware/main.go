// Command middleware serves HTTP, and allows each client 5 requests in any minute.
package main

import (
	"cmp"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"

	"github.com/redis/go-redis/v9"
)

func rateLimit(sluice *redis.Client, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, _, _ := net.SplitHostPort(r.RemoteAddr)
		reply, err := sluice.Do(r.Context(), "CL.WINDOW", "http:"+client, 5, "1m", "SLIDING").Int64Slice()
		if err != nil {
			log.Print(err)
			http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
			return
		}
		limited, limit, remaining, retryMs, resetMs := reply[0] == 1, reply[1], reply[2], reply[3], reply[4]
		w.Header().Set("RateLimit-Policy", fmt.Sprintf(`"minute";q=%d;w=60`, limit))
		if limited {
			w.Header().Set("RateLimit", fmt.Sprintf(`"minute";r=0;t=%d`, seconds(retryMs)))
			w.Header().Set("Retry-After", strconv.FormatInt(seconds(retryMs), 10))
			http.Error(w, "Too Many Requests", http.StatusTooManyRequests)
			return
		}
		w.Header().Set("RateLimit", fmt.Sprintf(`"minute";r=%d;t=%d`, remaining, seconds(resetMs)))
		next.ServeHTTP(w, r)
	})
}

func seconds(ms int64) int64 { return (ms + 999) / 1000 }

func main() {
	// A call that is sent again after a lost reply would be charged twice.
	sluice := redis.NewClient(&redis.Options{Addr: cmp.Or(os.Getenv("SLUICE_ADDR"), "127.0.0.1:7379"), MaxRetries: -1})
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "Hello") })

	listener, err := net.Listen("tcp", "127.0.0.1:"+cmp.Or(os.Getenv("PORT"), "8080"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, rateLimit(sluice, hello)))
}
