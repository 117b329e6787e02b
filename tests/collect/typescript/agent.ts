import { generateText, type LanguageModel, stepCountIs, tool } from "ai";
import { z } from "zod";

const inputSchema = z.object({ city: z.string() });
const tools = {
  search_trains: tool({
    description: "Finds trains to a city.",
    inputSchema,
    execute: async ({ city }) => [{ to: city, leaves: "09:14" }],
  }),
  book_hotel: tool({
    description: "Books a room.",
    inputSchema,
    execute: async (): Promise<string> => {
      throw new Error("no room is free");
    },
  }),
  get_weather: tool({ description: "Gives the forecast.", inputSchema, execute: async () => "Dry" }),
};

export async function ask(model: LanguageModel, prompt: string) {
  const settings = { stopWhen: stepCountIs(3), experimental_telemetry: { isEnabled: true } };
  return (await generateText({ model, tools, prompt, ...settings })).text;
}
