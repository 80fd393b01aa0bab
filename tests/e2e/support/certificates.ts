// X.509 certificates made with the openssl command, in a workspace's tls/.

import assert from "node:assert/strict";
import { credentials } from "@grpc/grpc-js";
import type { Workspace } from "../../../examples/lib/workspace.ts";

async function makeCertificate(workspace: Workspace, name: string, ...extra: string[]) {
  // An empty config, so that the machine's own adds no extensions.
  workspace.write("tls/openssl.cnf", "[req]\ndistinguished_name = name\n[name]\n");
  const args = [
    ..."req -x509 -config tls/openssl.cnf -nodes -days 2".split(" "),
    ..."-newkey ec -pkeyopt ec_paramgen_curve:prime256v1".split(" "),
    ...["-subj", `/CN=${name}`, "-keyout", `tls/${name}.key`, "-out", `tls/${name}.pem`],
    ...extra,
  ];
  const { code, stderr } = await workspace.spawn({ command: "openssl", args }).finish();
  assert.equal(code, 0, stderr);
}

/** Makes the authority `ca`, and under it a certificate for each name, also good for loopback. */
export async function issueCertificates(workspace: Workspace, ca: string, ...names: string[]) {
  await makeCertificate(workspace, ca, "-addext", "basicConstraints=critical,CA:TRUE");
  for (const name of names) await issueCertificate(workspace, ca, name);
}

/** Makes one under an authority that exists. Its common name is `name`. */
export async function issueCertificate(
  workspace: Workspace,
  ca: string,
  name: string,
  altNames = `DNS:${name},DNS:localhost,IP:127.0.0.1`,
) {
  await makeCertificate(
    workspace,
    name,
    ...["-CA", `tls/${ca}.pem`, "-CAkey", `tls/${ca}.key`],
    ...(altNames ? ["-addext", `subjectAltName=${altNames}`] : []),
  );
}

export function serverFlags(name: string): string[] {
  return [`--tls-cert=tls/${name}.pem`, `--tls-key=tls/${name}.key`, "--tls-client-ca=tls/ca.pem"];
}

export function clientFlags(name: string): string[] {
  return [`--tls-cert=tls/${name}.pem`, `--tls-key=tls/${name}.key`, "--tls-ca=tls/ca.pem"];
}

/** The `tls` member of a remote service in gateway.json. */
export function clientConfig(name: string, ca = "ca") {
  return { certFile: `tls/${name}.pem`, keyFile: `tls/${name}.key`, caFile: `tls/${ca}.pem` };
}

/** Trusts `ca`, and presents the certificate `name` if one is given. */
export function clientCredentials(workspace: Workspace, name?: string, ca = "ca") {
  const read = (file: string) => Buffer.from(workspace.read(`tls/${file}`));
  return name
    ? credentials.createSsl(read(`${ca}.pem`), read(`${name}.key`), read(`${name}.pem`))
    : credentials.createSsl(read(`${ca}.pem`));
}
