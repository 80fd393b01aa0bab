// The syncs whose removal breaks no promise of a scenario, although no other sync does their work in
// time. Each has a pattern for `Sync.name`, and the reason.

export type Harmless = [pattern: RegExp, reason: string][];

export const HARMLESS: Record<"payment" | "log" | "prune" | "request", Harmless> = {
  payment: [
    [/^approval-requests after start/, "a store with no request is made again; a request syncs it"],
    [/^receipts after start/, "the name of salts/, which is made again while it is empty"],
    [
      /store\.db-wal after arrived/,
      "the payment stays open, so it is reconciled and not sent again",
    ],
    [/^receipts\/journal\/\* after told/, "a settled journal comes back, and is settled again"],
  ],
  log: [
    [/\+new\*\/MANIFEST/, "a column family of an empty log, which is added again"],
    [/000000\.dbtmp/, "the IDENTITY file of RocksDB, which its manifest repeats"],
    [/OPTIONS-/, "RocksDB writes its options for tools, and opens without them"],
    [
      /tenants\/default after/,
      "an options file, or the removal of files that are no longer needed",
    ],
    [/\.log after start/, "the format key of an empty log, which is written again"],
    [
      /registry(\.db|\.db-wal)? after start/,
      "the default tenant and its month, which are made again",
    ],
    [
      /^translog(\/checkpoints)? after start/,
      "empty directories, which the restart syncs again before it publishes there",
    ],
    [
      /checkpoints\/default(\/latest\.json\.tmp)? after plan/,
      "latest.json, which the next start publishes again",
    ],
  ],
  prune: [],
  request: [
    [
      /^approval-requests after sent/,
      "the note that its approval was taken; the marker stops a second run",
    ],
    [
      /^approval-requests after arrived/,
      "the note of its outcome; without it a repeat is told that it may have run",
    ],
  ],
};
