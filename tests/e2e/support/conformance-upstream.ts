// The tools that the official conformance suite expects of a server, on stdio.
//
//   node conformance-upstream.ts VERSION

import { type Exchange, RpcError, serveStdio } from "./mcp-server.ts";

interface Tool {
  inputSchema?: object;
  run(exchange: Exchange): object;
}

const TEXT = { type: "text", text: "state-ok" };
const DONE = { content: [TEXT] };
const IMAGE = { type: "image", mimeType: "image/png", data: btoa("a picture") };
const AUDIO = { type: "audio", mimeType: "audio/wav", data: btoa("a sound") };
const RESOURCE = {
  type: "resource",
  resource: { uri: "test://note", mimeType: "text/plain", text: "a note" },
};

const ELICIT = {
  method: "elicitation/create",
  params: {
    message: "What is your name?",
    requestedSchema: { type: "object", properties: { name: { type: "string" } } },
  },
};
const SAMPLE = {
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: TEXT }], maxTokens: 50 },
};
const ROOTS = { method: "roots/list", params: {} };

const RICH_SCHEMA = JSON.parse(`{
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "type": "object",
  "$defs": { "address": { "$anchor": "addressDef", "type": "object" } },
  "properties": { "address": { "$ref": "#/$defs/address" }, "phone": {}, "email": {} },
  "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
  "if": { "required": ["address"] },
  "then": { "required": ["phone"] },
  "else": { "required": ["email"] },
  "additionalProperties": false
}`);

function answering(...content: object[]): Tool {
  return { run: () => ({ content }) };
}

function inputRequired(inputRequests: object, requestState?: string): object {
  return { resultType: "input_required", inputRequests, requestState };
}

/** Asks until every request has an answer that is an object. */
function asking(requests: object, state?: string): Tool {
  return {
    run({ params: { inputResponses, requestState } }) {
      if (requestState !== undefined && requestState !== state) {
        throw new RpcError(-32602, "that is not the state that was sent");
      }
      const answered = (key: string) => inputResponses?.[key] instanceof Object;
      return Object.keys(requests).every(answered) ? DONE : inputRequired(requests, state);
    },
  };
}

/** In every description, so that a change of the list is a change for any grant. */
let edition = 1;

export const CONFORMANCE_TOOLS: Record<string, Tool> = {
  test_simple_text: answering(TEXT),
  test_image_content: answering(IMAGE),
  test_audio_content: answering(AUDIO),
  test_embedded_resource: answering(RESOURCE),
  test_multiple_content_types: answering(TEXT, IMAGE, RESOURCE),
  test_reconnection: answering(TEXT),
  test_logging_tool: answering(TEXT),
  test_error_handling: { run: () => ({ ...DONE, isError: true }) },
  test_tool_with_progress: {
    run({ progress }) {
      for (const step of [0, 50, 100]) progress(step, 100);
      return DONE;
    },
  },
  json_schema_2020_12_tool: { ...answering(TEXT), inputSchema: RICH_SCHEMA },
  test_custom_header: {
    ...answering(TEXT),
    inputSchema: {
      type: "object",
      properties: { region: { type: "string", "x-mcp-header": "Region" } },
    },
  },
  test_trigger_tool_change: {
    run({ toolsChanged }) {
      edition++;
      toolsChanged();
      return DONE;
    },
  },
  test_missing_capability: {
    run({ capabilities }) {
      if (capabilities.sampling) return DONE;
      throw new RpcError(-32021, "this needs sampling", { requiredCapabilities: { sampling: {} } });
    },
  },
  test_streaming_elicitation: asking({ user_name: ELICIT }),
  test_input_required_result_elicitation: asking({ user_name: ELICIT }),
  test_input_required_result_sampling: asking({ capital_question: SAMPLE }),
  test_input_required_result_list_roots: asking({ client_roots: ROOTS }),
  test_input_required_result_request_state: asking({ confirm: ELICIT }, "first"),
  test_input_required_result_tampered_state: asking({ confirm: ELICIT }, "first"),
  test_input_required_result_multiple_inputs: asking(
    { user_name: ELICIT, greeting: SAMPLE, client_roots: ROOTS },
    "first",
  ),
  test_input_required_result_multi_round: {
    run({ params: { requestState } }) {
      if (requestState === "second") return DONE;
      return requestState === "first"
        ? inputRequired({ step2: ELICIT }, "second")
        : inputRequired({ step1: ELICIT }, "first");
    },
  },
  test_input_required_result_capabilities: {
    run: ({ capabilities }) =>
      inputRequired({
        name: capabilities.elicitation && ELICIT,
        greeting: capabilities.sampling && SAMPLE,
      }),
  },
};

if (import.meta.main) {
  serveStdio({
    version: process.argv[2] ?? "",
    toolbox: {
      list: () => ({
        tools: Object.entries(CONFORMANCE_TOOLS).map(([name, { inputSchema }]) => ({
          name,
          description: `Edition ${edition} of a tool for the conformance suite`,
          inputSchema: inputSchema ?? { type: "object" },
        })),
      }),
      call(exchange) {
        const tool = CONFORMANCE_TOOLS[exchange.params.name ?? ""];
        if (!tool) throw new RpcError(-32602, "Unknown tool");
        return tool.run(exchange);
      },
    },
  });
}
