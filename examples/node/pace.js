// Spaces calls to someone else's API at 10 a second, across every process that shares the key.
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "redis";

const sluice = await createClient({ url: `redis://${process.env.SLUICE_ADDR ?? "127.0.0.1:7379"}` }).connect();

// Takes one of 3 places in the queue, and returns when it is the caller's turn.
// It sleeps here because BLOCK would hold up every other call on the shared connection.
async function waitForTurn() {
  for (;;) {
    const [limited, , , retryMs, , waitMs] = await sluice.sendCommand(["CL.LEAKY", "partner-api", "3", "10", "1s"]);
    await sleep(limited ? retryMs : waitMs);
    if (!limited) return;
  }
}

const start = performance.now();
await Promise.all(
  Array.from({ length: 6 }, async () => {
    await waitForTurn();
    console.log(`called at ${Math.round(performance.now() - start)} ms`);
  }),
);
await sluice.close();
