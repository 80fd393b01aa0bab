import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { machine } from "node:os";
import { basename, dirname, join } from "node:path";
import { after, before, test } from "node:test";
import { jsonBytes } from "../../examples/lib/agent.ts";
import type { Child } from "../../examples/lib/child.ts";
import { LOG_ID, remoteLog, TRUST_WITH_LOG } from "../../examples/lib/deployment.ts";
import { readBundle, receiptFile } from "../../examples/lib/receipts.ts";
import { inRepository } from "../../examples/lib/repository.ts";
import { RpcClient } from "../../examples/lib/rpc.ts";
import { REFUND } from "../../examples/lib/site.ts";
import { StdioAgent } from "../../examples/lib/stdio-agent.ts";
import { temporaryDirectory, Workspace } from "../../examples/lib/workspace.ts";
import { ACTION_REPOSITORY, GitHub, Runner, readManifest } from "./support/github.ts";
import { ONE_PERSON_RULE, requestIdIn, requestsConfig } from "./support/requests.ts";
import { complete, SHELLS } from "./support/shells.ts";
import { ARGS, assertAnswer, emptyWorkspace, TestSite } from "./support/site.ts";
import { pinned } from "./support/toolchain.ts";

// Every name below follows from the version that the Action asks for.
const VERSION = readManifest().defaults.get("version");
const NAME = `agent-custody-${VERSION}-linux-${machine()}`;
const PROGRAMS = readdirSync(inRepository("out/bin"));
const CACHE = realpathSync(join(pinned("package", ""), "../.."));

const shelf = new Workspace(temporaryDirectory());
const ROOT = shelf.path(`some place/${NAME}`);

before(() => {
  execFileSync(inRepository("tools/package.sh"), [shelf.path("package")], { stdio: "pipe" });
  shelf.write("some place/.keep", "");
  execFileSync("tar", ["-xzf", shelf.path(`package/${NAME}.tar.gz`), "-C", dirname(ROOT)]);
});
after(() => shelf.destroy());

/** Starts a packaged program with nothing in its environment. */
function start(workspace: Workspace, program: string, ...args: string[]): Child {
  return workspace.spawn({ command: "env", args: ["-i", join(ROOT, "bin", program), ...args] });
}

function assertLoadsOnlyItsOwn({ process }: Child): void {
  const maps = readFileSync(`/proc/${process.pid}/maps`, "utf8");
  const libraries = new Set(maps.match(/\/.*\.so[.\d]*$/gm));
  assert.ok([...libraries].some((path) => path.startsWith(`${ROOT}/lib/libstdc++`)));
  for (const path of libraries) {
    if (path.startsWith(`${ROOT}/lib/`)) continue;
    assert.match(basename(path), /^(ld-|lib(c|m|dl|rt|pthread|resolv|util|nss_\w+)[.-])/, path);
    assert.ok(!path.startsWith(CACHE), path);
  }
}

test("unpacked elsewhere, with no environment, it runs an approved call once and verifies it", async (t) => {
  const site = new TestSite(t);
  const cli = async (...args: string[]) => {
    const { code, stdout, stderr } = await start(site, "agent-custody", ...args).finish();
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  };
  const serve = async (program: string, ...args: string[]) => {
    const ports = ["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"];
    const child = start(site, program, ...args, ...ports);
    const [, url = "", address = ""] = await child.announces(/listening on (grpc:\/\/(\S+)) /);
    return { child, url, address };
  };
  site.write("approvals.json", requestsConfig({}, [ONE_PERSON_RULE]));
  const [approvals, log, verifier] = await Promise.all([
    serve("custody-approvals", "--config=approvals.json"),
    serve("custody-translog", "--dir=translog", "--key=keys/log.key", `--log-id=${LOG_ID}`),
    serve("custody-verifier", ...TRUST_WITH_LOG),
  ]);
  site.write(
    "gateway.json",
    site.config({ approvals: { url: approvals.url }, logFile: undefined, log: remoteLog(log.url) }),
  );
  const agent = await StdioAgent.connect(
    start(site, "agent-custody", "gateway", "--config=gateway.json"),
  );

  const request = requestIdIn((await agent.call(REFUND, ARGS)).raw);
  await cli(
    "approvals",
    "approve",
    request,
    `--url=${approvals.url}`,
    "--key=keys/approver.key",
    "--yes",
  );
  const answer = await agent.call(REFUND, ARGS);
  assertAnswer(answer, "executed");
  assertAnswer(await agent.call(REFUND, ARGS), "denied", /already ran/);
  assert.deepEqual(
    site.forwarded().map((call) => call.arguments),
    [ARGS],
  );

  await cli(
    "verify",
    receiptFile(answer.receiptId),
    ...TRUST_WITH_LOG,
    `--require-approvers=${REFUND}=1`,
  );
  const rpc = new RpcClient(verifier.address);
  site.onClose(() => rpc.channel.close());
  const bundle = jsonBytes(readBundle(site, answer.receiptId));
  assert.equal((await rpc.call("VerifierService/Verify", { bundle })).ok, true);
  for (const { child } of [agent, approvals, log, verifier]) assertLoadsOnlyItsOwn(child);
});

test("no file looks for anything in the build's environment", () => {
  for (const directory of ["bin", "lib"]) {
    for (const name of readdirSync(join(ROOT, directory))) {
      assert.ok(!readFileSync(join(ROOT, directory, name)).includes(`${CACHE}/cxx-`), name);
    }
  }
});

test("it has the licence of each library, shipped or compiled in", () => {
  const licences = join(ROOT, "share/licenses");
  const rows = readFileSync(join(licences, "INDEX.tsv"), "utf8").trim().split("\n").slice(1);
  const texts = new Map(
    rows.map((row) => {
      const [name = "", version] = row.split("\t");
      const directory = join(licences, `${name}-${version}`);
      const text = readdirSync(directory, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"))
        .join("");
      assert.match(text, /copyright|permission|public domain/i, name);
      return [name, text];
    }),
  );
  for (const [name, text] of Object.entries({
    boringssl: /Apache License/,
    cli11: /CLI11/,
    "libboost-headers": /Boost Software License/,
    libgrpc: /Apache License/,
    libsqlite: /May you do good/,
    libstdcxx: /RUNTIME LIBRARY EXCEPTION/,
    // These two are only dependencies of dependencies.
    krb5: /Massachusetts Institute/,
    "rust-serde": /Permission is hereby granted/,
    "rust-cedar-policy": /Apache License/,
  })) {
    assert.match(texts.get(name) ?? "", text, name);
  }
  assert.equal(
    readFileSync(join(ROOT, "LICENSE"), "utf8"),
    readFileSync(inRepository("LICENSE"), "utf8"),
  );
});

for (const shell of SHELLS) {
  test(`${shell} completes commands, flags and files`, async (t) => {
    const workspace = emptyWorkspace(t);
    workspace.write("list.json", "");
    for (const [line, expected] of Object.entries({
      "agent-custody veri": ["verify", "verify-perathos"],
      "agent-custody approvals approve ID --tt": ["--ttl-minutes"],
      "agent-custody verify --gateway": ["--gateway-key"],
      "agent-custody verify --json li": ["list.json"],
      // Neither a flag's value nor what follows `--` is a command or a flag.
      "agent-custody log-admin --dir token tenant li": ["list"],
      "agent-custody log-admin --dir=token tenant ena": ["enable"],
      "agent-custody log-admin tenant --dir li": ["list.json"],
      "agent-custody init -- --prot": [],
      "custody-translog --hash": ["--hash-only"],
    })) {
      const found = await complete(workspace, shell, ROOT, line);
      // Fish also offers looser matches.
      const typed = line.split(" ").at(-1) ?? "";
      assert.deepEqual(
        found.filter((word) => word.startsWith(typed)),
        expected,
        line,
      );
    }
  });
}

test("the Dockerfile's defaults put this archive's programs on the PATH of a user who is not root", () => {
  const text = readFileSync(inRepository("Dockerfile"), "utf8");
  assert.equal(/^ARG VERSION=(.*)$/m.exec(text)?.[1], VERSION);
  const lines = text.replaceAll(/\$\{VERSION\}/g, VERSION ?? "").split("\n");
  assert.ok(lines.includes(`ADD out/package/${NAME}.tar.gz /`));
  assert.ok(lines.includes(`COPY --from=unpacked /${NAME} /opt/agent-custody`));
  assert.match(text, /^ENV PATH=\/opt\/agent-custody\/bin\b/m);
  assert.match(text, /^USER 65532:65532$/m);
});

/**
 * A clone that holds what the workflow's last job has. Its git and `helm package` are real.
 * What would reach GitHub or a registry is only noted in `calls`, and uploads go to assets/.
 */
function releaseJob(workspace: Workspace) {
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], {
      cwd: workspace.path("clone"),
      stdio: "pipe",
    }).toString();
  for (const path of ["action", "deploy/k8s/chart", "tools/release.sh", "tools/toolchain.sh"]) {
    cpSync(inRepository(path), workspace.path(`clone/${path}`), { recursive: true });
  }
  git("init", "--bare", "../origin");
  git("init");
  git("add", ".");
  git("commit", "--message=Start");
  git("remote", "add", "origin", "../origin");
  cpSync(shelf.path("package"), workspace.path("clone/out/package"), { recursive: true });

  for (const [program, action] of Object.entries({
    docker: "",
    helm: '[[ $1 != package ]] || exec "$HELM" "$@"',
    gh: 'mkdir ../assets; for path; do [[ ! -f $path ]] || cp "$path" ../assets; done',
  })) {
    workspace.write(`bin/${program}`, `#!/bin/bash\necho ${program} "$@" >>../calls\n${action}\n`);
    chmodSync(workspace.path(`bin/${program}`), 0o755);
  }
  const workflow = readFileSync(inRepository(".github/workflows/release.yml"), "utf8");
  const command = [...workflow.matchAll(/- run: (.*)/g)].at(-1)?.[1] ?? "";
  const env = {
    PATH: `${workspace.path("bin")}:${process.env.PATH}`,
    HELM: pinned("kube", "helm"),
    GH_TOKEN: "token-of-the-release",
    GITHUB_ACTOR: "maintainer",
    GITHUB_REPOSITORY: ACTION_REPOSITORY,
    GITHUB_REPOSITORY_OWNER: "Publisher",
    GITHUB_SERVER_URL: "https://github.example",
  };
  const args = ["--chdir=clone", "bash", "-ec", command];
  return { git, run: () => workspace.spawn({ command: "env", args }, env).finish() };
}

test("a release publishes, once, the archive that the Action fetches and the image that the chart runs", async (t) => {
  const site = new TestSite(t);
  const job = releaseJob(site);
  const { code, stderr } = await job.run();
  assert.equal(code, 0, stderr);
  const calls = site.read("calls");
  assert.doesNotMatch(calls, /token-of-the-release/);
  execFileSync("sha256sum", ["--check", "SHA256SUMS"], { cwd: site.path("assets") });

  const image = /^docker push (.*)$/m.exec(calls)?.[1];
  assert.equal(image, `ghcr.io/publisher/agent-custody:${VERSION}`);
  assert.ok(calls.includes(`docker build --build-arg VERSION=${VERSION} --tag ${image} `));
  const chart = `agent-custody-${VERSION}.tgz`;
  assert.ok(calls.includes(`/${chart} oci://ghcr.io/publisher/charts\n`));
  const manifests = execFileSync(pinned("kube", "helm"), [
    "template",
    site.path(`assets/${chart}`),
  ]).toString();
  const images = [...manifests.matchAll(/^[ -]+image: "?([^"\s]+)/gm)].map(([, name]) => name);
  assert.deepEqual([...new Set(images)], [image]);
  const commands = [...manifests.matchAll(/^ +command:[\s["-]+([\w-]+)/gm)];
  assert.ok(commands.length >= 4);
  for (const [, program = ""] of commands) assert.ok(PROGRAMS.includes(program), program);

  const github = new GitHub();
  await github.listen(site);
  const tag = /^gh release create (\S+)/m.exec(calls)?.[1];
  for (const name of readdirSync(site.path("assets"))) {
    github.assets.set(`${tag}/${name}`, readFileSync(site.path(`assets/${name}`)));
  }
  const runner = new Runner(site, github);
  runner.path = [];
  site.write(
    "the action/action/SHA256SUMS",
    job.git("--git-dir=../origin", "show", `${tag}:action/SHA256SUMS`),
  );
  const agent = await site.serveStdio();
  const { receiptId } = await agent.call("echo", {});
  site.write(`checkout/.custody/receipts/${receiptId}.json`, readBundle(site, receiptId));
  const run = await runner.run({
    "issuer-key": site.path("keys/gateway.pub"),
    "principal-key": site.path("keys/principal.pub"),
  });
  assert.match(run.summary, /\*\*Verified\.\*\* The receipt verifies/, run.log);
  assert.equal(github.count(/^GET \/storage\//), 1);

  const again = await job.run();
  assert.match(again.stderr, /is released already/);
  assert.equal(again.code, 1);
  assert.equal(site.read("calls"), calls);
});
