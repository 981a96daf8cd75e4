// An axis has `ticks`, each a value and the lines of its label, and `place`, which tells how far
// along it a value lies, from 0 to 1.

const TICK_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 7 });

function axisBetween(low, high, isLog, ticks) {
  const along = isLog ? Math.log : Number;
  return { ticks, place: (value) => (along(value) - along(low)) / (along(high) - along(low)) };
}

// Ticks take the units that tables use. A unit with no multiples may be long, so it is the title's.
function valueAxis(low, high, isLog, unit, mostTicks) {
  const hasMultiples = MULTIPLES.has(unit);
  const tick = (value, [name, size]) => ({
    value,
    lines: [value && hasMultiples ? `${tickNumber(value / size)} ${name}` : tickNumber(value)],
  });
  const sparse = isLog ? logTicks(low, high, mostTicks, unit === "B") : [];
  const common = unitFor(Math.max(-low, high), unit);
  const [, size] = common;
  const ticks = sparse.length
    ? sparse.map((value) => tick(value, unitFor(value, unit)))
    : linearTicks(low / size, high / size, mostTicks).map((one) => tick(one * size, common));
  const title = [!hasMultiples && unit, isLog && "log scale"].filter(Boolean).join(", ");
  return { ...axisBetween(low, high, isLog, ticks), title };
}

function tickNumber(value) {
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e10)) return Number(value.toPrecision(7)).toExponential();
  return TICK_DIGITS.format(value || 0);
}

// Round numbers, of which there are at least two.
function linearTicks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const choices = [0.5, 1, 2, 5, 10].map((multiple) => {
    const step = multiple * power;
    const steps = indexesFrom(Math.ceil(low / step), Math.floor(high / step) + 1);
    return steps.map((number) => number * step);
  });
  const enough = choices.filter((ticks) => ticks.length > 1);
  return enough.find((ticks) => ticks.length <= most) ?? enough.at(-1) ?? [];
}

// Gives none where the span is too narrow for them. Binary ticks are round in KiB, MiB and so on.
function logTicks(low, high, most, isBinary = false) {
  const powers = indexesFrom(Math.floor(Math.log10(low)) - 1, Math.ceil(Math.log10(high)) + 1).map(
    (power) => 10 ** power * (isBinary && power > 0 ? 1.024 ** Math.floor(power / 3) : 1),
  );
  const [fine, coarse] = [[1, 2, 5], [1]].map((multiples) =>
    powers
      .flatMap((power) => multiples.map((multiple) => power * multiple))
      .filter((tick) => low <= tick && tick <= high),
  );
  if (fine.length < 3) return [];
  return thinned(fine.length <= most || coarse.length < 2 ? fine : coarse, most);
}

function extremes(values) {
  return [
    values.reduce((a, b) => Math.min(a, b), Infinity),
    values.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
}

function thinned(items, most) {
  const step = Math.max(1, Math.ceil(items.length / most));
  return items.filter((_, index) => index % step === 0);
}
