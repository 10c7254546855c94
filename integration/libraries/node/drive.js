// Makes calls through a Node library, on ioredis or node-redis. See ../libraries.go.

const [name, address, key, limitText, calls] = process.argv.slice(2);
const [library, clientName] = name.split("/");
const limit = Number(limitText);
const hourMs = 3_600_000;
const onIoredis = clientName === "ioredis";

async function connect() {
  const url = `redis://${address}`;
  if (onIoredis) {
    const { Redis } = await import("ioredis");
    return new Redis(url);
  }
  const { createClient } = await import("redis");
  return createClient({ url }).connect();
}

// Each returns a function that makes one call, and says whether it was admitted.
const libraries = {
  async "rate-limiter-flexible"(client) {
    const { RateLimiterRedis } = await import("rate-limiter-flexible");
    const limiter = new RateLimiterRedis({
      storeClient: client,
      useRedisPackage: !onIoredis,
      points: limit,
      duration: hourMs / 1000,
    });
    return () =>
      limiter.consume(key).then(
        () => true,
        (refusal) => (refusal instanceof Error ? Promise.reject(refusal) : false),
      );
  },

  async "rate-limit-redis"(client) {
    const { rateLimit } = await import("express-rate-limit");
    const { RedisStore } = await import("rate-limit-redis");
    const { default: express } = await import("express");
    const sendCommand = (...args) => (onIoredis ? client.call(...args) : client.sendCommand(args));
    const app = express()
      .use(rateLimit({ limit, windowMs: hourMs, keyGenerator: () => key, store: new RedisStore({ sendCommand }) }))
      .get("/", (_, response) => response.end());
    const server = await new Promise((resolve) => {
      const listening = app.listen(0, "127.0.0.1", () => resolve(listening));
    });
    return async () => {
      const response = await fetch(`http://127.0.0.1:${server.address().port}/`);
      const body = await response.text();
      if (!response.ok && response.status !== 429) throw new Error(body);
      return response.ok;
    };
  },

  async "rolling-rate-limiter"(client) {
    const { IORedisRateLimiter, NodeRedisRateLimiter } = await import("rolling-rate-limiter");
    const Limiter = onIoredis ? IORedisRateLimiter : NodeRedisRateLimiter;
    const limiter = new Limiter({ client, namespace: "rolling:", interval: hourMs, maxInInterval: limit });
    return async () => !(await limiter.limit(key));
  },
};

const call = await libraries[library](await connect());
let verdicts = "";
for (let i = 0; i < Number(calls); i++) {
  verdicts += `${await call()}\n`;
}
process.stdout.write(verdicts, () => process.exit());
