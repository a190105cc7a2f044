// A route on Vercel's AI SDK, and a page that calls it as useChat does. Its model is a server on loopback.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { convertToModelMessages, streamText } from "ai";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const [port, baseURL] = process.argv.slice(2);
const model = createOpenAICompatible({ name: "brain", baseURL })("brain");
const page = `<!doctype html><textarea></textarea><p></p><script>
document.querySelector("textarea").onkeydown = async ({ key, target }) => {
  if (key != "Enter") return;
  const messages = [{ id: "Xk3f9QpL2vB7nR4t", role: "user", parts: [{ type: "text", text: target.value }] }];
  const body = JSON.stringify({ id: "aB3dE5gH7jK9mN1p", messages, trigger: "submit-message" });
  const response = await fetch("/api/chat", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  document.querySelector("p").textContent = await response.text();
};</script>`;

createServer(async (request, response) => {
  if (request.method != "POST") return response.setHeader("Content-Type", "text/html").end(page);
  const messages = await convertToModelMessages((await json(request)).messages);
  streamText({ model, messages }).pipeUIMessageStreamToResponse(response);
}).listen(port, "127.0.0.1");
