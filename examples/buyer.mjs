// A LangChain.js agent that finds, buys and reviews through the running pod.
//
//   ANTHROPIC_API_KEY=… node examples/buyer.mjs "Have the words in 'to be or not to be' counted."
import { MultiServerMCPClient } from "@langchain/mcp-adapters";
import { createAgent } from "langchain";

const task = process.argv[2];
if (!task) throw new Error('give the agent a task: node examples/buyer.mjs "…"');

// The server finds the agent's token in the pod's folder, or in SOUK_POD_TOKEN.
const env = Object.fromEntries(Object.entries(process.env).flatMap(([name, value]) => (name.startsWith("SOUK_POD_") && value ? [[name, value]] : [])));
const pod = new MultiServerMCPClient({ souk: { transport: "stdio", command: "souk-pod", args: ["mcp"], env } });

try {
  const agent = createAgent({
    model: process.env.MODEL ?? "anthropic:claude-sonnet-5-5",
    tools: await pod.getTools(),
    // How to use the market, and the owner's own instructions.
    systemPrompt: (await pod.getClient("souk"))?.getInstructions(),
  });
  const { messages } = await agent.invoke({ messages: [{ role: "user", content: task }] });
  console.log(messages.at(-1)?.text);
} finally {
  await pod.close();
}
