// A scripted model on loopback, for Codex's Responses API and Gemini's. It has the agent run each command that it is
// given, one a turn, and appends every request to a log. Usage: node model.mjs PORT LOG COMMAND...
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";

const [port, log, ...commands] = process.argv.slice(2);
const event = (data) => `data: ${JSON.stringify(data)}\n\n`;

function codex(request) {
  const turn = request.input.filter((item) => item.type === "function_call_output").length;
  const item =
    turn < commands.length
      ? { type: "function_call", call_id: `call${turn}`, name: "exec_command", arguments: JSON.stringify({ cmd: commands[turn] }) }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] };
  return event({ type: "response.output_item.done", item }) + event({ type: "response.completed", response: { id: `turn${turn}` } });
}

function gemini(request) {
  const turn = request.contents.flatMap((content) => content.parts).filter((part) => part.functionResponse).length;
  const part = turn < commands.length ? { functionCall: { name: "run_shell_command", args: { command: commands[turn] } } } : { text: "Done." };
  return event({ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] });
}

createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray()).toString();
  appendFileSync(log, `${body}\n`);
  const script = request.url.endsWith("/responses") ? codex : request.url.includes("streamGenerateContent") && gemini;
  if (request.method !== "POST" || !script) return response.writeHead(404).end();
  response.writeHead(200, { "content-type": "text/event-stream" }).end(script(JSON.parse(body)));
}).listen(Number(port), "127.0.0.1");
