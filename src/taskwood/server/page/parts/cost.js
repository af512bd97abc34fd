// What a run cost, or all runs together: their metrics have one shape.

import { h } from "./dom.js";
import { count, dollars, duration } from "../words/format.js";
import { t } from "../words/labels.js";
import { figures, table } from "./pieces.js";

const costFigures = (metrics) => [
  [t.time, duration(metrics.durationSeconds)],
  [t.modelCalls, count(metrics.modelCalls)],
  [t.tokens, count(metrics.inputTokens + metrics.outputTokens)],
  [t.toolCalls, count(metrics.toolCalls)],
  ...(metrics.costUsd > 0 ? [[t.price, dollars(metrics.costUsd)]] : []),
];

export function costSection(metrics, ...moreFigures) {
  const { byRole, byTool } = metrics;
  const tables = [
    usage([t.role, t.calls, t.tokensIn, t.tokensOut], byRole, "inputTokens", "outputTokens"),
    usage([t.tool, t.calls, t.failures], byTool, "failed"),
  ].filter(Boolean);
  const totals = figures([...moreFigures, ...costFigures(metrics)]);
  return tables.length > 0 && [h("h2", t.cost), totals, h("div.cost", tables)];
}

function usage(heads, uses, ...keys) {
  const rows = Object.entries(uses).map(([name, use]) => [
    name,
    ...["calls", ...keys].map((key) => count(use[key])),
  ]);
  return rows.length > 0 && h("div.card", table(heads, rows));
}
