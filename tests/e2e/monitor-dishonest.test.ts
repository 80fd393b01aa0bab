// Each way that a log can betray its history, against each tool that could see it.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { leavesOf, watchPuppet } from "./support/monitors.ts";

const EXTENDS = "newer log extends older log";
const WITNESSED = "newer tree head countersigned by a witness";
const LAST_SEEN = "head extends the last one seen";
const OF_WITNESS = "head extends the witnessed checkpoint";
const NO_ALARM = "witness has raised no alarm";

/** A log of five leaves that every monitor has seen, with its head kept in before.json. */
async function seenByAll(t: TestContext) {
  const { site, log, monitors } = await watchPuppet(t);
  log.publish("ab");
  site.write("before.json", log.publish("abcde"));
  await monitors.assertWitness(0, /^countersigned at 5$/);
  assert.deepEqual(await monitors.failedChecks("--state=seen.json", monitors.withWitness), []);
  assert.deepEqual((await monitors.export()).problems, []);
  return { site, log, monitors, logUrl: `--log-url=${monitors.logUrl}` };
}

const BETRAYALS = [
  {
    name: "rewrites a leaf and grows",
    leaves: "abXdefg",
    reason: "the log at 7 does not extend the head signed at 5: history was rewritten",
    audit: EXTENDS,
    problem: /^the earlier export at 5 has root \w{12}, the leaves give \w{12}$/,
  },
  {
    name: "shows a second history of the same size",
    leaves: "abcdX",
    reason: "a different root at the same size 5: the log shows two histories",
    audit: EXTENDS,
    problem: /^the earlier export at 5 has root/,
  },
  {
    name: "shrinks",
    leaves: "abc",
    reason: "checkpoint at size 3 is smaller than the last one signed at 5",
    problem: /^the earlier export at 5 is beyond the head, which is at 3$/,
  },
];

for (const { name, leaves, reason, audit, problem } of BETRAYALS) {
  test(`a log that ${name}, and covers its tracks`, async (t) => {
    const { site, log, monitors, logUrl } = await seenByAll(t);
    const kept = ["witness/default/state.json", "witness/default/latest.json", "seen.json"];
    const read = () => [...kept, "export/log.jsonl", "export/export.json"].map((f) => site.read(f));
    const before = read();
    log.checkpoints = [];
    const forged = log.publish(leaves);
    site.write("after.json", forged);

    // With no memory there is no evidence.
    assert.deepEqual(await monitors.failedChecks(), []);
    assert.deepEqual((await monitors.export("--out=fresh")).problems, []);

    assert.deepEqual(await monitors.failedChecks("--state=seen.json"), [LAST_SEEN]);
    assert.deepEqual(await monitors.failedChecks(monitors.withWitness), [OF_WITNESS]);

    const { problems, outDir } = await monitors.export();
    assert.match(problems.join("\n"), problem);
    assert.match(outDir, /^export\/disputed-\d+$/);
    assert.equal(site.lines(`${outDir}/log.jsonl`).length, leaves.length);

    const copy = [
      `--log=${audit ? outDir : "export"}/log.jsonl`,
      "--log-key=keys/log.pub",
    ] as const;
    assert.deepEqual(await monitors.failedAudit("before.json", "after.json", ...copy), [
      audit ?? "older is not larger than newer",
    ]);
    if (audit) {
      assert.deepEqual(await monitors.failedAudit("before.json", "after.json", logUrl), [audit]);
    }

    await monitors.assertWitness(1, new RegExp(`^refused: ${reason}$`));
    const alarm = monitors.json("witness/default/ALARM.json");
    assert.deepEqual(alarm, { tenant: "default", at: alarm.at, reason });
    assert.deepEqual(
      monitors.json(`witness/default/ALARM-${alarm.at.replace(/[:.]/g, "-")}.json`),
      {
        ...alarm,
        checkpoint: forged.envelope,
      },
    );
    assert.deepEqual(read(), before);

    // Going back to the true history does not clear the alarm.
    log.checkpoints = [];
    log.publish("abcdef");
    await monitors.assertWitness(0, /^countersigned at 6$/);
    assert.deepEqual(await monitors.failedChecks("--state=seen.json", monitors.withWitness), [
      NO_ALARM,
    ]);
  });

  test(`a log that ${name}, and leaves its old checkpoint up`, async (t) => {
    const { log, monitors } = await seenByAll(t);
    log.leaves = leavesOf(leaves);
    await monitors.assertWitness(1, /^refused: .*(rewritten|two histories|shrunk)/);
    assert.deepEqual(await monitors.failedChecks(), [
      audit ? "head extends the checkpoint" : "checkpoint keeps up with the head",
    ]);
    const { problems } = await monitors.export("--out=fresh");
    assert.match(problems.join("\n"), /^checkpoint at 5 (has root|is beyond the head)[^\n]*$/);
  });
}

test("a log that is wiped, checkpoints and all", async (t) => {
  const { log, monitors } = await seenByAll(t);
  log.leaves = [];
  log.checkpoints = [];
  assert.deepEqual(await monitors.failedChecks("--state=seen.json", monitors.withWitness), [
    OF_WITNESS,
    LAST_SEEN,
  ]);
  assert.match((await monitors.export()).problems.join(), /earlier export at 5 is beyond the head/);
  await monitors.assertWitness(1, /^refused: the log has shrunk from 5 leaves to 0$/);
});

test("a log that shows the witness one history and an auditor another", async (t) => {
  const { site, log, monitors, logUrl } = await seenByAll(t);
  log.publish("abcdefgh");
  await monitors.assertWitness(0, /^countersigned at 8$/);
  const audit = (...flags: string[]) =>
    monitors.failedAudit("before.json", "after.json", logUrl, ...flags);
  site.write("after.json", log.sign(leavesOf("abcdef")));
  assert.deepEqual(await audit(monitors.withWitness), []);

  log.checkpoints.pop();
  site.write("after.json", log.sign(leavesOf("abcdeX")));
  log.publish("abcdeXghi");
  assert.deepEqual(await audit(), []);
  assert.deepEqual(await audit(monitors.withWitness), [WITNESSED]);
  assert.deepEqual(await monitors.failedChecks("--state=seen.json", monitors.withWitness), [
    OF_WITNESS,
  ]);
});

test("a log that withholds its proof passes nothing, and is accused of nothing", async (t) => {
  const { site, log, monitors, logUrl } = await seenByAll(t);
  site.write("after.json", log.publish("abXdefg"));
  log.lies.set("/consistency", { status: 500, body: { error: "not today" } });
  await monitors.assertWitness(1, /^unavailable: .*HTTP 500 not today$/);
  assert.deepEqual(readdirSync(site.path("witness/default")).sort(), [
    "5.json",
    "latest.json",
    "state.json",
  ]);
  assert.deepEqual(await monitors.failedChecks("--state=seen.json"), [LAST_SEEN]);
  const audit = await site.cli("audit", "--older=before.json", "--newer=after.json", logUrl);
  assert.deepEqual([audit.code, audit.stdout], [1, ""]);
});

test("a log that takes another name", async (t) => {
  const { log, monitors } = await seenByAll(t);
  log.logId = "other";
  log.publish("abcdef");
  await monitors.assertWitness(
    1,
    /^refused: checkpoint names log other, the last one signed named example-log$/,
  );
  assert.deepEqual(await monitors.failedChecks("--state=seen.json"), [LAST_SEEN]);
  assert.match((await monitors.exportText()).stderr, /holds an export of log example-log/);
  assert.match((await monitors.export("--out=fresh")).problems.join(), /it names another log/);
});

test("a log that serves other leaves than it signed", async (t) => {
  const { site, log, monitors } = await watchPuppet(t);
  log.leaves = leavesOf("abc");
  log.lies.set("/head", { body: { treeHead: log.sign(leavesOf("aXc")).envelope } });
  const { code, stdout } = await monitors.exportText();
  assert.match(stdout, /^PROBLEM: the root of the 3 leaves fetched \(\w{12}\) is not the head's/m);
  assert.match(stdout, /\nRESULT: EXPORT DOES NOT ADD UP\n$/);
  assert.deepEqual([code, site.lines("export/log.jsonl").length], [1, 3]);
});
