// Trades in the demo market with the official MCP client, over both transports.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/** @type {{buyer: {dashboard: string, mcp_url: string, agent_token: string}, sellers: {service: string, address: string}[]}} */
const { buyer, sellers } = JSON.parse(readFileSync(process.env.DEMO_STATE ?? "", "utf8"));
const upper = sellers.find((seller) => seller.service === "upper")?.address;

const transports = {
  http: () => new StreamableHTTPClientTransport(new URL(buyer.mcp_url), { requestInit: { headers: { Authorization: `Bearer ${buyer.agent_token}` } } }),
  stdio: () => new StdioClientTransport({ command: process.env.SOUK_POD ?? "", args: ["mcp"], env: { SOUK_POD_URL: buyer.dashboard, SOUK_POD_TOKEN: buyer.agent_token } }),
};

for (const [name, transport] of Object.entries(transports)) {
  test(`finds, buys and reviews over ${name}`, async (t) => {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(transport());
    t.after(() => client.close());
    /** @param {string} tool @param {Record<string, unknown>} input @returns {Promise<any>} */
    const call = async (tool, input) => {
      const result = await client.callTool({ name: tool, arguments: input });
      assert.ok(!result.isError, JSON.stringify(result.content));
      return result.structuredContent;
    };

    const tools = (await client.listTools()).tools.map((tool) => tool.name);
    for (const tool of ["find_services", "buy", "get_job", "review", "get_budget"]) assert.ok(tools.includes(tool), tool);
    /** @type {{results: {address: string}[]}} */
    const found = await call("find_services", { tag: "text" });
    assert.ok(found.results.some((offer) => offer.address === upper));

    const order = { address: upper, input: "hello", max_price_sats: 50, idempotency_key: name };
    const bought = await call("buy", order);
    assert.equal(bought.result, "HELLO");
    const budget = await call("get_budget", {});
    assert.deepEqual(await call("buy", order), bought);
    assert.deepEqual(await call("get_budget", {}), budget);
    assert.deepEqual(await call("get_job", { job_id: bought.job_id }), bought);
    assert.equal((await call("review", { job_id: bought.job_id, rating: 1 })).published, true);
  });
}
