/** Leaves out library code that the application's views never run, but that a bundler cannot tell is unused. */
import type { Plugin } from "vite";

const CUTS: Record<string, { file: RegExp; code: RegExp; becomes: string }> = {
  // Only a view that offers tools of its own turns schemas into JSON Schema.
  "zod's JSON Schema processors": {
    file: /\/zod\/v4\/classic\/schemas\.js$/,
    code: /inst\._zod\.processJSONSchema = \(ctx, json, params\) => processors\..*;/g,
    becomes: "",
  },
  "zod's JSON Schema methods": {
    file: /\/zod\/v4\/classic\/schemas\.js$/,
    code: /create(?:Standard|To)JSONSchemaMethod\(this, [^)]*\)/g,
    becomes: '(() => { throw new Error("This page was built without JSON Schema."); })',
  },
  // No MCP message has a field in one of these formats.
  "zod's rarer string formats": {
    file: /\/zod\/v4\/classic\/schemas\.js$/,
    code: /this\.check\(core\._(?:jwt|emoji|nanoid|cuid2?|ulid|xid|ksuid|ipv[46]|cidrv[46]|e164)\(\w+, params\)\)/g,
    becomes: '(() => { throw new Error("This page was built without that string format."); })()',
  },
  // Hosts forbid `eval`, so the client turns this off.
  "zod's compiled parsers": {
    file: /\/zod\/v4\/classic\/schemas\.js$/,
    code: /\$ZodObjectJIT\b/g,
    becomes: "$$ZodObject",
  },
  // A view and its host agree on a version of MCP Apps, never of MCP, so the SDK stays with its 2025 messages.
  "the SDK's messages of 2026": {
    file: /\/@modelcontextprotocol\/client\/dist\/src-[\w-]+\.mjs$/,
    code: /(?<=function buildSchemas2026\(\) \{)[^}]*/g,
    becomes: 'throw new Error("This page was built without the MCP messages of 2026.");',
  },
};

export function withoutUnusedLibraryCode(): Plugin {
  const pending = new Set(Object.keys(CUTS));
  return {
    name: "without-unused-library-code",
    transform: {
      filter: { id: Object.values(CUTS).map(({ file }) => file) },
      handler: (source, id) =>
        Object.entries(CUTS).reduce((text, [name, { file, code, becomes }]) => {
          const cut = file.test(id) ? text.replace(code, becomes) : text;
          if (cut !== text) pending.delete(name);
          return cut;
        }, source),
    },
    generateBundle() {
      if (pending.size) this.error(`A library has changed. Update ui/common/trim.ts for ${[...pending].join(", ")}.`);
    },
  };
}
