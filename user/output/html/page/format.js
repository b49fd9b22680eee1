// Numbers as the text report prints them.

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

function timeUnit(ns) {
    return TIME_UNITS.find(([size]) => Math.abs(ns) >= size * 0.99995) || [1, "ns"];
}

export function duration(ns) {
    const [size, unit] = timeUnit(ns);
    const value = ns / size;
    const decimals = Math.abs(value) < 9.995 ? 2 : 1;
    return `${value.toFixed(size === 1 ? 0 : decimals)} ${unit}`;
}

export function offset(ns) {
    return `${ns < 0 ? "−" : "+"}${duration(Math.abs(ns))}`;
}

// For an axis: in the unit of `largest`, with the digits that ticks `step` apart need.
export function tickLabel(ns, step, largest = ns) {
    const [size, unit] = timeUnit(largest);
    const decimals = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
    return ns === 0 ? "0" : `${(ns / size).toFixed(decimals)} ${unit}`;
}

export function count(number) {
    return Math.round(number).toLocaleString("en-US");
}

export function counted(number, noun) {
    return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function bytes(number) {
    const power = Math.min(3, Math.floor(Math.log2(Math.max(number, 1)) / 10));
    return `${Number((number / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

// Never rounds to "0%" or "100%".
export function share(part, whole) {
    const value = whole ? 100 * part / whole : 0;
    if (part > 0 && value <= 0.5)
        return "<1%";
    return part < whole && value >= 99.5 ? ">99%" : `${value.toFixed(0)}%`;
}

export function percent(part, whole) {
    return `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
}

// The percentile that leaves one in 10 ** nines above it.
export function ninesLabel(nines) {
    return `p${(100 - 100 / 10 ** nines).toFixed(Math.max(0, nines - 2))}`;
}
