// JSON that keeps large numbers exact: an approval must show, and send back, the very id.

export function parse(text) {
  return JSON.parse(text, (key, value, context) => {
    const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return isRounded && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  });
}

export const pretty = (value) => JSON.stringify(value, null, 2);

/** A value as a person reads it: text as it is, and a short list or object on one line. */
export function asText(value) {
  if (typeof value === "string") return value;
  const oneLine = pretty(value).replace(/(,?)\n */g, (_, comma) => comma && ", ");
  return oneLine.length <= 80 ? oneLine : pretty(value);
}
