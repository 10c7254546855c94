// Command drive makes calls through a Go rate-limit library. See ../libraries.go. It is a module of
// its own, which keeps those libraries out of the product's.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/throttled/throttled/v2"
	throttledstore "github.com/throttled/throttled/v2/store/goredisstore.v9"
	ulule "github.com/ulule/limiter/v3"
	ululestore "github.com/ulule/limiter/v3/drivers/store/redis"
	zerolimit "github.com/zeromicro/go-zero/core/limit"
	zeroredis "github.com/zeromicro/go-zero/core/stores/redis"
)

// call makes one call, and reports whether it was admitted.
type call func(ctx context.Context, key string) (bool, error)

var limiters = map[string]func(addr string, limit int) (call, error){
	"redis_rate":     openRedisRate,
	"ulule":          openUlule,
	"throttled":      openThrottled,
	"go-zero-period": openZeroPeriod,
	"go-zero-token":  openZeroToken,
	"rueidis":        openRueidis,
}

func main() {
	if len(os.Args) != 6 || limiters[os.Args[1]] == nil {
		log.Fatal("usage: drive limiter address key limit calls")
	}
	limit, limitErr := strconv.Atoi(os.Args[4])
	calls, callsErr := strconv.Atoi(os.Args[5])
	allow, err := limiters[os.Args[1]](os.Args[2], limit)
	if err = errors.Join(limitErr, callsErr, err); err != nil {
		log.Fatal(err)
	}
	for range calls {
		admitted, err := allow(context.Background(), os.Args[3])
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(admitted)
	}
}

func goRedis(addr string) *redis.Client { return redis.NewClient(&redis.Options{Addr: addr}) }

func openRedisRate(addr string, limit int) (call, error) {
	limiter := redis_rate.NewLimiter(goRedis(addr))
	return func(ctx context.Context, key string) (bool, error) {
		result, err := limiter.Allow(ctx, key, redis_rate.PerHour(limit))
		return err == nil && result.Allowed > 0, err
	}, nil
}

func openUlule(addr string, limit int) (call, error) {
	store, err := ululestore.NewStore(goRedis(addr))
	limiter := ulule.New(store, ulule.Rate{Period: time.Hour, Limit: int64(limit)})
	return func(ctx context.Context, key string) (bool, error) {
		result, err := limiter.Get(ctx, key)
		return !result.Reached, err
	}, err
}

func openThrottled(addr string, limit int) (call, error) {
	store, err := throttledstore.NewCtx(goRedis(addr), "throttled:")
	if err != nil {
		return nil, err
	}
	limiter, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerHour(limit), MaxBurst: limit - 1})
	return func(ctx context.Context, key string) (bool, error) {
		limited, _, err := limiter.RateLimitCtx(ctx, key, 1)
		return !limited, err
	}, err
}

func goZero(addr string) (*zeroredis.Redis, error) {
	return zeroredis.NewRedis(zeroredis.RedisConf{Host: addr, Type: zeroredis.NodeType})
}

func openZeroPeriod(addr string, limit int) (call, error) {
	store, err := goZero(addr)
	limiter := zerolimit.NewPeriodLimit(int(time.Hour.Seconds()), limit, store, "period:")
	return func(ctx context.Context, key string) (bool, error) {
		state, err := limiter.TakeCtx(ctx, key)
		return state != zerolimit.OverQuota, err
	}, err
}

// This bucket refills at one a second or more, by the caller's clock, so that clock stands still.
func openZeroToken(addr string, limit int) (call, error) {
	store, err := goZero(addr)
	return func(ctx context.Context, key string) (bool, error) {
		return zerolimit.NewTokenLimiter(1, limit, store, key).AllowNCtx(ctx, time.Unix(1_800_000_000, 0), 1), nil
	}, err
}

// rueidis is a client, with a demanding handshake. It counts with plain commands here.
func openRueidis(addr string, limit int) (call, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}})
	return func(ctx context.Context, key string) (bool, error) {
		replies := client.DoMulti(ctx, client.B().Incr().Key(key).Build(), client.B().Expire().Key(key).Seconds(3600).Nx().Build())
		count, err := replies[0].AsInt64()
		return count <= int64(limit), errors.Join(err, replies[1].Error())
	}, err
}
