// A bar chart of ratios against their targets, as SVG.

interface Bar {
  label: string;
  ratio: number;
  target: number;
}

const WIDTH = 660;
const MARGIN = 16;
const ROW_HEIGHT = 28;
const BAR_HEIGHT = 14;
const TOP = 44;
const BARS_LEFT = 200;
const BARS_WIDTH = 320;

/** It has a background of its own, so it is legible on a page whose theme is not the reader's. */
const STYLE = `
    svg { --paper: #ffffff; --ink: #1f2328; --faint: #59636e; --bar: #2f7de1; }
    @media (prefers-color-scheme: dark) {
      svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --bar: #3b82e0; }
    }
    text { font: 13px system-ui, sans-serif; fill: var(--ink); }
    .paper { fill: var(--paper); }
    .strong { font-weight: 600; }
    .faint { fill: var(--faint); }
    .bar { fill: var(--bar); }
    .target { stroke: var(--ink); stroke-width: 2; }
    .baseline { stroke: var(--faint); stroke-dasharray: 3 3; }`;

/** Rounds down, so that a near miss does not read as its target. */
function tenths(ratio: number): string {
  return (Math.floor(ratio * 10) / 10).toFixed(1);
}

/** The title and the labels must be free of markup. */
export function drawChart(title: string, bars: readonly Bar[]): string {
  const largest = Math.max(...bars.flatMap(({ ratio, target }) => [ratio, target]));
  const length = (ratio: number): number => Math.round((ratio / largest) * BARS_WIDTH);
  const bottom = TOP + bars.length * ROW_HEIGHT;
  const height = bottom + 2 * MARGIN;
  const rows = bars.map(({ label, ratio, target }, index) => {
    const top = TOP + index * ROW_HEIGHT;
    const line = top + BAR_HEIGHT - 2;
    return `  <text x="${MARGIN}" y="${line}">${label}</text>
  <rect class="bar" x="${BARS_LEFT}" y="${top}" width="${length(ratio)}" height="${BAR_HEIGHT}" rx="2"/>
  <path class="target" d="M${BARS_LEFT + length(target)} ${top - 4}v${BAR_HEIGHT + 8}"/>
  <text class="strong" x="${BARS_LEFT + BARS_WIDTH + 50}" y="${line}" text-anchor="end">${tenths(ratio)}×</text>
  <text class="faint" x="${BARS_LEFT + BARS_WIDTH + 60}" y="${line}">target ${target}</text>`;
  });
  const spoken = bars.map((bar) => `${bar.label}: ${tenths(bar.ratio)}, target ${bar.target}.`);
  const baseline = BARS_LEFT + length(1);
  const legend = BARS_LEFT + BARS_WIDTH - 40;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" aria-labelledby="title description">
  <title id="title">${title}</title>
  <desc id="description">${spoken.join(" ")}</desc>
  <style>${STYLE}
  </style>
  <rect class="paper" width="${WIDTH}" height="${height}" rx="6"/>
  <text class="strong" x="${MARGIN}" y="${MARGIN + 8}">${title}</text>
${rows.join("\n")}
  <path class="baseline" d="M${baseline} ${TOP - 6}V${bottom}"/>
  <text class="faint" x="${baseline}" y="${bottom + MARGIN}" text-anchor="middle">baseline</text>
  <path class="target" d="M${legend} ${bottom + 4}v${BAR_HEIGHT}"/>
  <text class="faint" x="${legend + 8}" y="${bottom + MARGIN}">target</text>
</svg>
`;
}
