// Serves HTTP, and allows each client 5 requests in any minute.
import { createServer } from "node:http";
import { createClient } from "redis";

const sluice = await createClient({ url: `redis://${process.env.SLUICE_ADDR ?? "127.0.0.1:7379"}`, disableOfflineQueue: true })
  .on("error", console.error)
  .connect();

const seconds = (ms) => Math.ceil(ms / 1000);

// This has the shape of an Express or Connect middleware.
async function rateLimit(req, res, next) {
  let reply;
  try {
    reply = await sluice.sendCommand(["CL.WINDOW", `http:${req.socket.remoteAddress}`, "5", "1m", "SLIDING"]);
  } catch (error) {
    console.error(error);
    return res.writeHead(503).end("Service Unavailable\n");
  }
  const [limited, limit, remaining, retryMs, resetMs] = reply;
  res.setHeader("RateLimit-Policy", `"minute";q=${limit};w=60`);
  res.setHeader("RateLimit", `"minute";r=${remaining};t=${seconds(limited ? retryMs : resetMs)}`);
  if (limited) {
    return res.writeHead(429, { "Retry-After": seconds(retryMs) }).end("Too Many Requests\n");
  }
  next();
}

const server = createServer((req, res) => rateLimit(req, res, () => res.end("Hello\n")));
server.listen(process.env.PORT ?? 8080, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
