// JSON that keeps large numbers exact: an approval must show, and send back, the very id.

export function parse(text) {
  return JSON.parse(text, (key, value, context) => {
    const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return isRounded && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  });
}

export const pretty = (value) => JSON.stringify(value, null, 2);

export const asText = (value) => (typeof value === "string" ? value : pretty(value));
