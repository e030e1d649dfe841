import type { Fields } from "./fields.ts";
import { inputSchemaOf, strictSchemaOf, type ToolSchema } from "./schema.ts";

/** What a framework passes beside the input. Frameworks differ on the signal's name. */
export interface ToolContext {
  /** Cancels the call. */
  readonly signal?: AbortSignal | null | undefined;
  /** The same. */
  readonly abortSignal?: AbortSignal | undefined;
}

/** A tool in the shape that agent frameworks take. */
export interface Tool<Input = unknown, Output = unknown> {
  /** The tool's name. */
  readonly name: string;
  /** What to tell the model about it. */
  readonly description: string;
  /** The input's JSON Schema, which is a Standard Schema too. Fields that are not allowed are left out. */
  readonly inputSchema: ToolSchema;
  /** The same within the strict rules of OpenAI and Anthropic: each field is required, and `null` is "not given". */
  readonly strictSchema: ToolSchema;
  /** Checks the input, and acts on it. It never throws. */
  execute(input: Input | unknown, context?: ToolContext): Promise<Output>;
}

export interface ToolParts<Output> extends Pick<Tool, "name" | "description"> {
  readonly fields: Fields;
  act(input: unknown, signal: AbortSignal | undefined): Promise<Output>;
  /** The answer for whatever `act` throws. */
  refuse(thrown: unknown): Output;
}

export function defineTool<Output>(
  { name, description, fields, act, refuse }: ToolParts<Output>,
): Tool<unknown, Output> {
  return {
    name,
    description,
    inputSchema: inputSchemaOf(fields),
    strictSchema: strictSchemaOf(fields),
    async execute(input: unknown, context?: ToolContext): Promise<Output> {
      try {
        return await act(input, context?.signal ?? context?.abortSignal);
      } catch (thrown) {
        return refuse(thrown);
      }
    },
  };
}
