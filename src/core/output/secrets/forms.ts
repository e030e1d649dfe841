import { Buffer } from "node:buffer";
import { joinCmd } from "../../plan/quoting.ts";

/** A shorter part of a key, such as the line `}`, would be masked all over the output. */
const SHORTEST_PART = 8;
/** Fewer characters of base64 could be an ordinary word. */
const SHORTEST_BASE64 = 6;

/** What URL encoders leave as it is, beside letters and digits: RFC 3986, Python, forms, and those of JavaScript. */
const URL_ESCAPED = ["~", "~/", "*", "~*!'()", "~*!'()$&+,%", "~*!'()$&+,;/?:@=#"]
  .map((kept) => new RegExp(`[^\\w.${kept}-]`, "gu"));

/** The ways in which programs print a secret as text. */
export function textForms(secret: string): string[] {
  if (/^[\w.-]+$/.test(secret)) return [secret];
  const values = valuesOfJson(secret);
  const lines = [secret, ...values].filter((text) => text.includes("\n")).flatMap((text) => text.split("\n"));
  const parts = [...values, ...lines].map((part) => part.trim()).filter(({ length }) => length >= SHORTEST_PART);
  // A terminal turns the line breaks in a key into CRLF.
  const texts = [secret, secret.replace(/\r?\n/g, "\r\n"), ...parts];
  const forms = [...new Set(texts)].flatMap((text) => {
    // A quoted command may in turn be logged as JSON, and JSON may be put in JSON.
    const quoted = [...new Set([text, ...shellForms(text), inJson(text), ...foreignJsonForms(text)])];
    return [...quoted, ...quoted.map(inJson)];
  });
  return [...new Set([...forms, ...urlForms(secret)])];
}

/** A key file that is JSON may be printed in another layout, or one value at a time. */
function valuesOfJson(secret: string): string[] {
  const values: string[] = [];
  try {
    if (secret.startsWith("{")) {
      JSON.parse(secret, (_, value: unknown) => typeof value === "string" && values.push(value));
    }
  } catch {
    // It only begins like JSON.
  }
  return values;
}

function shellForms(text: string): string[] {
  const singleQuoted = text.replaceAll("'", "'\\''");
  return [
    singleQuoted,
    singleQuoted.replaceAll("'", "'\\''"),
    singleQuoted.replaceAll("!", "'\\!'"),
    // Python's shlex, PowerShell, and the string literals of Python and JavaScript.
    text.replaceAll("'", `'"'"'`),
    text.replaceAll("'", "''"),
    text.replace(/['\\]/g, "\\$&"),
    // Between double quotes, and bash's printf %q.
    text.replace(/["$`\\]/g, "\\$&"),
    text.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]|^[#~]/g, "\\$&"),
    /[\r\n]/.test(text) ? text : joinCmd(["x", text]).replace(/^x (\^")?|\^"$/g, ""),
  ];
}

function inJson(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** JSON as Python, PHP and Go write it. */
function foreignJsonForms(text: string): string[] {
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const ascii = inJson(text).replace(/[^ -~]/g, escape);
  return [ascii, ascii.replaceAll("/", "\\/"), inJson(text).replace(/[<>&]/g, escape)];
}

function urlForms(text: string): string[] {
  const escape = (character: string): string => Buffer.from(character).toString("hex").replace(/../g, "%$&");
  return [...new Set(URL_ESCAPED.map((escaped) => text.replace(escaped, escape)))]
    .flatMap((form) => [form, form.replace(/%[\da-f]{2}/g, (code) => code.toUpperCase())])
    .flatMap((form) => [form, form.replaceAll("%20", "+")]);
}

/**
 * Base64 goes by groups of three bytes, so a secret has three spellings, by what comes before it, as in `user:secret`.
 * Each is given as far as the secret alone decides it, and also to its end for data that ends with the secret.
 */
export function base64Forms(secret: string): string[] {
  const forms = [0, 1, 2].flatMap((before) => {
    const encode = (ending: string): string => Buffer.from("\0".repeat(before) + secret + ending).toString("base64");
    const [whole, start] = [encode(""), Math.ceil(before * 4 / 3)];
    const certain = whole.slice(0, Math.floor((before + Buffer.byteLength(secret)) * 4 / 3));
    return [certain, whole, whole.replace(/=+$/, ""), encode("\n")].map((form) => form.slice(start));
  });
  const urlSafe = forms.map((form) => form.replaceAll("+", "-").replaceAll("/", "_"));
  return [...new Set([...forms, ...urlSafe])].filter(({ length }) => length >= SHORTEST_BASE64);
}
