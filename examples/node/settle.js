// Reserves an estimated cost before a job, and settles the real cost after it.
import { createClient } from "redis";

const sluice = await createClient({ url: `redis://${process.env.SLUICE_ADDR ?? "127.0.0.1:7379"}` }).connect();

const budget = ["CL.WINDOW", "tokens:ann", "10000", "1h", "SLIDING"];

// Runs a job against a budget of 10,000 tokens in any hour. The job returns what it used.
async function metered(estimate, job) {
  const sent = performance.now();
  const [limited, , before] = await sluice.sendCommand([...budget, "COST", `${estimate}`]);
  if (limited) {
    console.log(`refused ${estimate}, ${before} left`);
    return;
  }
  const used = await job();

  // A negative difference is a refund, which needs AGE. A positive one is already spent, so it needs FORCE.
  // AGE counts back from when the refund arrives, so it has three seconds to spare for the trip.
  const age = `${Math.ceil(performance.now() - sent) + 3000}ms`;
  const [, , after] = await sluice.sendCommand([...budget, "COST", `${used - estimate}`, "AGE", age, "FORCE"]);
  console.log(`reserved ${estimate}, used ${used}, ${after} left`);
}

for (const used of [2500, 5200, 100]) {
  await metered(4000, async () => used);
}
await sluice.close();
