// What a typed word finds. Any part of a name will do, but a value counts from its start, so that
// "float16" is not found in "bfloat16".

const LETTER_OR_DIGIT = "[\\p{L}\\p{N}]";

// Gives each word of the query with its pattern. `texts` are all that can be found, in lower case.
function searchTerms(query, texts) {
  const words = (query ?? "")
    .toLowerCase()
    .replace(/\s*=\s*/g, "=")
    .split(/\s+|\.{2,}/)
    .filter(Boolean);
  return words.map((word) => {
    const patterns = patternsFor(word).map((source) => new RegExp(source, "u"));
    const found = patterns.find((pattern) => texts.some((text) => pattern.test(text)));
    return { word, pattern: found ?? patterns[0], isFound: Boolean(found) };
  });
}

// The strictest comes first: "128" finds 1280 only while nothing has 128 itself.
function patternsFor(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  if (!/^[\p{L}\p{N}]/u.test(word)) return [literal];
  if (word.includes("=")) {
    const start = `(?<!${LETTER_OR_DIGIT}|_)${literal}`;
    return [`${start}(?!${LETTER_OR_DIGIT}|[_.])`, start];
  }
  if (!/\d/.test(word)) {
    // Values come after "=", or between brackets.
    return [`${literal}(?<![=\\[][^\\s\\]]*\\p{L}${literal})`];
  }
  // In a shape such as 64x128, each length is a number of its own.
  const whole = `(?:(?<!${LETTER_OR_DIGIT}|\\d\\.)|(?<=\\dx))${literal}`;
  const after = /^\d/.test(word) ? "\\d" : LETTER_OR_DIGIT;
  return [`${whole}(?:(?!${LETTER_OR_DIGIT}|\\.\\d)|(?=x\\d))`, `(?<!${after})${literal}`];
}
