export function whole(value: number | undefined): string {
  return value === undefined ? "-" : Math.round(value).toLocaleString("en-US");
}

export function ratio(value: number | undefined, base: number | undefined): string {
  if (value === undefined || base === undefined) return "-";
  return `${(value / base).toLocaleString("en-US", { maximumSignificantDigits: 2 })}x`;
}

/** Aligns the first column to the left and the others to the right. */
export function formatTable(rows: readonly string[][]): string {
  const width = (column: number): number =>
    Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const align = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(width(column)) : cell.padStart(width(column));
  return rows.map((row) => row.map(align).join("  ")).join("\n");
}
