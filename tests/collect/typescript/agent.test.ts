import { MockLanguageModelV3 } from "ai/test";
import { expect, test } from "vitest";
import { ask } from "./agent";

/** Returns a model that calls these tools, one at a time, and then says "Done." */
function scripted(...tools: string[]) {
  return new MockLanguageModelV3({
    doGenerate: async () => {
      const toolName = tools.shift();
      const input = '{"city": "Ghent"}';
      return {
        content: [
          toolName
            ? { type: "tool-call", toolCallId: toolName, toolName, input }
            : { type: "text", text: "Done." },
        ],
        finishReason: { unified: toolName ? "tool-calls" : "stop", raw: undefined },
        usage: {
          inputTokens: { total: 10, noCache: 10, cacheRead: 0, cacheWrite: 0 },
          outputTokens: { total: 3, text: 3, reasoning: 0 },
        },
        warnings: [],
      };
    },
  });
}

test("finds trains", async ({ annotate }) => {
  await annotate("trains", "skill");
  const request = "Trains to Ghent? Write to ann@example.com";
  expect(await ask(scripted("search_trains"), request)).toBe("Done.");
});

test("books a hotel", async ({ annotate }) => {
  await annotate("hotels", "skill");
  expect(await ask(scripted("book_hotel"), "A room in Ghent")).toBe("Done.");
});

test("knows the weather", async ({ annotate }) => {
  await annotate("weather", "skill");
  expect(await ask(scripted(), "Will it rain?")).toBe("Done.");
});
