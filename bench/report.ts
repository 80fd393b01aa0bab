// Prints figures as ratios beside their targets, and keeps the score.

import type { Figures } from "./measure.ts";

type Target = { atLeast: number } | { atMost: number };

export interface Row {
  label: string;
  base: number | undefined;
  value: number | undefined;
  /** By default, `value` divided by `base`. */
  ratio?: number;
  target?: Target;
}

const score = { met: 0, missed: [] as string[] };

export function formatNumber(value: number | undefined): string {
  if (value === undefined || Number.isNaN(value)) return "-";
  const digits = value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en-US", digits);
}

function formatRatio(ratio: number): string {
  return Number.isFinite(ratio) ? `${formatNumber(ratio)}x` : "-";
}

/** Aligns the first column to the left and the others to the right. */
export function printTable(title: string, rows: readonly string[][]): void {
  const width = (column: number): number =>
    Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const align = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(width(column)) : cell.padStart(width(column));
  const lines = rows.map((row) => row.map(align).join("  ").trimEnd());
  console.log(`\n## ${title}\n\n${lines.join("\n")}`);
}

export function printNote(text: string): void {
  console.log(`\n${text}`);
}

function judge(what: string, ratio: number, target: Target): string[] {
  const [goal, met] =
    "atLeast" in target
      ? [`≥ ${formatRatio(target.atLeast)}`, ratio >= target.atLeast]
      : [`≤ ${formatRatio(target.atMost)}`, ratio <= target.atMost];
  if (met) score.met++;
  else score.missed.push(`${what}: ${formatRatio(ratio)}, target ${goal}`);
  return [goal, met ? "met" : "MISSED"];
}

/** `headings` name the base, the value and, if it is not their plain ratio, the ratio. */
export function printRows(title: string, headings: string[], rows: readonly Row[]): void {
  const [baseName = "", name = "", ratioName = "ratio"] = headings;
  printTable(title, [
    ["", baseName, name, ratioName, rows.some(({ target }) => target) ? "target" : ""],
    ...rows.map(({ label, base, value, target, ratio = Number(value) / Number(base) }) => [
      label,
      formatNumber(base),
      formatNumber(value),
      formatRatio(ratio),
      ...(target ? judge(`${title}: ${label}`, ratio, target) : []),
    ]),
  ]);
}

/** Compares two sets of figures, given by name with the base first. `targets` go by label. */
export function printComparison(
  title: string,
  subjects: Record<string, Figures>,
  targets: Record<string, Target> = {},
): void {
  const [base = {}, figures = {}] = Object.values(subjects);
  const labels = new Set([...Object.keys(figures), ...Object.keys(base), ...Object.keys(targets)]);
  const rows = [...labels].map((label) => ({
    label,
    base: base[label],
    value: figures[label],
    target: targets[label],
  }));
  printRows(title, Object.keys(subjects), rows);
}

export function printScore(): void {
  printNote(`${score.met} of ${score.met + score.missed.length} targets were met.`);
  for (const line of score.missed) console.log(`  Missed: ${line}`);
}
