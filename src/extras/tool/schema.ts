import type { Fields, FieldSchema } from "./fields.ts";

/** What makes a schema a Standard Schema, and a Standard JSON Schema: https://standardschema.dev. */
export interface StandardProperties {
  /** The standard's version. */
  readonly version: 1;
  /** Who made the schema. */
  readonly vendor: string;
  /** Passes everything, since `execute` checks its input and tells the model what to change. */
  readonly validate: (value: unknown) => { readonly value: unknown };
  /** Gives a copy of the JSON Schema, which is valid in every draft from 6 on. */
  readonly jsonSchema: { readonly [Side in "input" | "output"]: () => Record<string, unknown> };
}

/** The JSON Schema of a tool's input. */
// An interface would not be assignable to the index signatures that agent frameworks declare.
export type ToolSchema = {
  /** Always an object. */
  type: "object";
  /** The fields that the host allows. */
  properties: Record<string, object>;
  /** The fields that must be there. */
  required: string[];
  /** No other field is taken. */
  additionalProperties: false;
  /** It is not enumerable, so it is no part of the JSON. */
  readonly "~standard": StandardProperties;
};

/** Keywords that one of the strict modes refuses. A description says what matters of them. */
const BOUNDS = ["minimum", "exclusiveMinimum", "maximum", "default", "minLength", "minItems"];

export function inputSchemaOf(fields: Fields): ToolSchema {
  const required = Object.keys(fields).filter((name) => fields[name]?.isRequired);
  return withStandard(objectSchema(propertiesOf(fields, false), required));
}

export function strictSchemaOf(fields: Fields): ToolSchema {
  return withStandard(strictly(objectSchema(propertiesOf(fields, true), [])));
}

/** OpenAI's conversion takes an optional field only if it may be null. */
export function nullable({ description, ...schema }: FieldSchema): FieldSchema {
  // Anthropic's conversion drops `items` that stand beside a list of types.
  const either = schema.items ? { anyOf: [schema, { type: "null" }] } : { ...schema, type: [`${schema.type}`, "null"] };
  return { ...either, ...description && { description } };
}

function propertiesOf(fields: Fields, isStrict: boolean): Record<string, FieldSchema> {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, { schema, strictSchema, isRequired }]) => {
      const chosen = schema && ((isStrict && strictSchema) || schema);
      return chosen ? [[name, isRequired ? chosen : nullable(chosen)]] : [];
    }),
  );
}

function objectSchema(properties: Record<string, FieldSchema>, required: string[]): FieldSchema {
  return { type: "object", properties, required, additionalProperties: false };
}

function strictly({ properties, anyOf, ...rest }: FieldSchema): FieldSchema {
  const entries = Object.entries(properties ?? {}).map(([name, schema]) => [name, strictly(schema)] as const);
  return {
    ...Object.fromEntries(Object.entries(rest).filter(([keyword]) => !BOUNDS.includes(keyword))),
    ...properties && { properties: Object.fromEntries(entries), required: Object.keys(properties) },
    ...Array.isArray(anyOf) && { anyOf: anyOf.map(strictly) },
  };
}

function withStandard(schema: FieldSchema): ToolSchema {
  // Frameworks change what they are given.
  const copy = (): Record<string, unknown> => structuredClone({ ...schema });
  const standard: StandardProperties = {
    version: 1,
    vendor: "runleash",
    validate: (value) => ({ value }),
    jsonSchema: { input: copy, output: copy },
  };
  return Object.defineProperty(schema, "~standard", { value: standard }) as ToolSchema;
}
