// A service that counts words. The pod does the rest: listing, invoices, payment and refunds.
//
//   node examples/seller.mjs
//   souk-pod register --name counter --service count --tag text --price 10 --url http://127.0.0.1:8080
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const server = createServer(async (request, response) => {
  const input = await text(request).catch(() => "");
  const words = input.split(/\s+/).filter(Boolean);
  if (words.length === 0) {
    // Any status but 2xx fails the job, and the buyer pays nothing.
    response.writeHead(400).end("there is nothing to count");
    return;
  }
  response.writeHead(200, { "Content-Type": "application/json" });
  response.end(JSON.stringify({ words: words.length, distinct: new Set(words).size }));
});

// Only the pod should reach it: whoever else can gets the work for free.
server.listen(Number(process.env.PORT ?? 8080), "127.0.0.1");
