import { PEERS } from "./contenders.mjs";

const NAMES = { node: "Node", bun: "Bun", deno: "Deno" };
const round = (number) => String(Number(number.toPrecision(number < 10 ? 2 : 3)));
export const markdown = (head, ...rows) =>
  [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

function ratio({ ours = "runleash", against = PEERS, figure = "ms" }, figures) {
  const [best] = against.filter((who) => figures[who]).sort((a, b) => figures[a].ms - figures[b].ms);
  return best && figures[ours] ? figures[best][figure] / figures[ours][figure] : null;
}

const rowsOf = (results, runtimes) =>
  results.flatMap(({ workload, byRuntime }) =>
    workload.rows.map((row) => ({
      name: workload.name,
      ...row,
      byRuntime,
      ratios: runtimes.map((runtime) => ratio(row, byRuntime[runtime])),
    }))
  );

export function table(results, runtimes) {
  const rows = rowsOf(results, runtimes).map(({ name, target = "", show, isFloor, ratios, byRuntime }) => [
    isFloor ? `Floor: ${name}` : name,
    target,
    ...show
      ? runtimes.map((runtime) => show(byRuntime[runtime]) ?? "")
      : ratios.map((each) => each ? `${each.toFixed(each < 3 ? 2 : 1)}x` : ""),
  ]);
  return markdown(["Workload", "Target", ...runtimes.map((runtime) => NAMES[runtime])], ...rows);
}

/** For a row that is no ratio. A contender that was left out gives an empty cell. */
export const amount = (unit, of) => (figures) => {
  const value = of(new Proxy(figures, { get: (all, who) => all[who] ?? {} }));
  return Number.isFinite(value) ? `${round(value)} ${unit}`.trim() : null;
};

/** Every contender's time and peak memory, and for ours whatever else the job counted. */
export function details({ workload, byRuntime }) {
  const lines = Object.entries(byRuntime).map(([runtime, figures]) => {
    const cells = Object.entries(figures).map(
      ([who, { ms, peakMiB, growthMiB, blockedMs, scans, torn, baseMs, importMs }]) => {
        const notes = [
          peakMiB && !workload.job?.startsWith("group") && `${round(peakMiB)} MiB`,
          workload.job === "flood" && `grew ${round(growthMiB)} MiB`,
          workload.options?.ballast && runtime === "node" && `blocked ${round(blockedMs)} ms`,
          scans && `${scans} scans`,
          torn && `${torn} lines torn`,
          importMs && `${round(importMs)} ms to import`,
          baseMs && `to ${round(baseMs)} ms`,
        ].filter(Boolean);
        return `${who} ${round(ms)} ms${notes.length > 0 ? ` (${notes.join(", ")})` : ""}`;
      },
    );
    return `- ${NAMES[runtime]}: ${cells.join(", ")}`;
  });
  return [`### ${workload.name}`, ...lines].join("\n");
}

/** The rows that are against the peers, as bars on a logarithmic scale from 1x. */
export function chart(results, runtimes) {
  const rows = rowsOf(results, runtimes).filter(({ against, figure, isFloor, show, ours }) =>
    !against && !figure && !isFloor && !show && ours !== "linesSync"
  );
  const colours = ["#2a7f62", "#d9822b", "#3b6fb6"];
  const x = (value) => 420 + 75 * Math.log2(value);
  const [top, step] = [58, 46];
  const height = top + rows.length * step + 24;
  const text = (left, baseline, words, more = "") =>
    `<text x="${left.toFixed(1)}" y="${baseline}" ${more}>${words}</text>`;
  const parts = [
    `<rect width="800" height="${height}" fill="#fff"/>`,
    text(
      12,
      22,
      "The best peer's time over ours. Right of 1x, runleash is faster.",
      'font-weight="bold" font-size="14"',
    ),
    ...runtimes.map((runtime, index) => text(12 + index * 70, 42, `■ ${NAMES[runtime]}`, `fill="${colours[index]}"`)),
    ...[0.5, 1, 2, 4, 8, 16].flatMap((tick) => [
      `<path d="M${x(tick)} ${top - 6}V${height - 22}" stroke="${tick === 1 ? "#333" : "#ddd"}"/>`,
      text(x(tick), height - 8, `${tick}x`, 'text-anchor="middle"'),
    ]),
    ...rows.flatMap(({ name, ratios }, row) => [
      text(12, top + row * step + 22, name.replaceAll("`", "")),
      ...ratios.flatMap((value, index) => {
        const y = top + row * step + index * 12;
        if (!value) return [];
        return [
          `<path d="M${x(1)} ${y + 5}H${x(value).toFixed(1)}" stroke="${colours[index]}" stroke-width="10"/>`,
          text(x(Math.max(value, 1)) + 4, y + 9, `${value.toFixed(value < 3 ? 2 : 1)}x`, 'font-size="10"'),
        ];
      }),
    ]),
  ];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 ${height}" font-family="sans-serif" font-size="12">\n${
    parts.join("\n")
  }\n</svg>\n`;
}
