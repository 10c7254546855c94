// Usage: node clients.js ADDR...
// Starts a client of each library and mode from each address. Each counts its calls under its own
// name, until the process is ended.
import { setTimeout as sleep } from "node:timers/promises";
import { Cluster, Redis } from "ioredis";
import { createCluster, createSentinel } from "redis";

const script = "return redis.call('INCR', KEYS[1])";

const seeds = process.argv.slice(2).map((address) => address.split(":")).map(([host, port]) => ({ host, port: Number(port) }));

const modes = {
  "ioredis-sentinel": (name, seed) => ioredis(name, new Redis({ sentinels: [seed], name: "sluice", connectionName: name })),
  "ioredis-cluster": (name, seed) => ioredis(name, new Cluster([seed], { redisOptions: { connectionName: name } })),
  "node-redis-sentinel": (name, seed) =>
    nodeRedis(name, createSentinel({ name: "sluice", sentinelRootNodes: [seed], nodeClientOptions: { name } })),
  // This client asks only the addresses that it was given, so it gets the rest as well.
  "node-redis-cluster": (name, seed) => {
    const rootNodes = [seed, ...seeds.filter((other) => other !== seed)].map((socket) => ({ socket }));
    return nodeRedis(name, createCluster({ rootNodes, defaults: { name } }));
  },
};

function ioredis(name, client) {
  client.on("error", (error) => console.log(name, error.message));
  return () => client.eval(script, 1, name);
}

async function nodeRedis(name, client) {
  await client.on("error", (error) => console.log(name, error.message)).connect();
  return () => client.eval(script, { keys: [name] });
}

async function run(mode, seed) {
  const name = `${mode}@${seed.host}:${seed.port}`;
  const call = await modes[mode](name, seed);
  for (;;) {
    await call().catch((error) => console.log(name, error.message));
    await sleep(20);
  }
}

await Promise.all(seeds.flatMap((seed) => Object.keys(modes).map((mode) => run(mode, seed))));
