import assert from "node:assert/strict";
import { test } from "node:test";
import { script } from "../../examples/lib/repository.ts";
import { emptyWorkspace } from "./support/site.ts";

test("the demo fits one screen, and the command that it prints verifies a receipt", async (t) => {
  const workspace = emptyWorkspace(t);
  const demo = workspace.spawn(script("examples/demo/demo.ts", "my demo"));
  const { code, stdout, stderr } = await demo.finish();
  assert.deepEqual({ code, stderr }, { code: 0, stderr: "" });

  const verdicts = [
    ...stdout.matchAll(/^ {2}.{29} (asks|approved|refused|forwarded|verified|rejected) /gm),
  ];
  assert.equal(
    verdicts.map((match) => match[1]).join(" "),
    "asks asks approved asks refused forwarded refused refused refused verified verified rejected",
  );
  // The command's paths are as long as this checkout's, so it is exempt from the width.
  const start = stdout.indexOf("(cd ");
  assert.deepEqual(
    stdout
      .slice(0, start)
      .split("\n")
      .filter((line) => line.length > 100),
    [],
  );
  assert.ok(stdout.split("\n").length <= 35);

  const pasted = await workspace
    .spawn({ command: "sh", args: ["-c", stdout.slice(start)] })
    .finish();
  assert.equal(pasted.code, 0, pasted.stderr);
  assert.match(pasted.stdout, /^RESULT: VERIFIED$/m);
  assert.match(pasted.stdout, /^PASS +approval used once in the log/m);
  assert.match(pasted.stdout, /^execution +observed +executed/m);
});
