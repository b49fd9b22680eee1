// Axes: from values to pixels, and where their ticks go.
import {svg} from "./dom.js";
import {tickLabel} from "./format.js";

export function clamp(value, low, high) {
    return Math.min(Math.max(value, low), high);
}

// The first index whose item passes a test that all later items pass too.
export function firstWhere(items, passes) {
    let low = 0;
    let high = items.length;
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (passes(items[middle]))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

export function timeScale(from, to, left, right) {
    const rough = Math.max(1, (to - from) * 110 / Math.max(right - left, 110));
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = decade * [1, 2, 5, 10].find(factor => factor * decade >= rough);
    const largest = Math.max(Math.abs(from), Math.abs(to));
    const first = Math.ceil(from / step);
    const values = Array.from({length: Math.floor(to / step) - first + 1},
        (unused, i) => (first + i) * step);
    return {
        start: left,
        end: right,
        at: ns => left + (ns - from) / (to - from) * (right - left),
        ticks: values.map(value => ({value, label: tickLabel(value, step, largest)})),
    };
}

export function latencyScale(least, most, bottom, top) {
    const low = Math.max(least, 1) / 1.25;
    const high = Math.max(most, low * 2) * 1.35;
    const perLog = (top - bottom) / Math.log(high / low);
    const decades = Math.log10(high / low);
    const factors = decades > 4 ? [1] : decades > 1.2 ? [1, 2, 5] : [1, 2, 3, 4, 5, 7];
    const ticks = [];
    for (let decade = 10 ** Math.floor(Math.log10(low)); decade <= high; decade *= 10) {
        for (const value of factors.map(factor => factor * decade)) {
            if (value >= Math.max(low, 1) && value <= high)
                ticks.push({value, label: tickLabel(value, decade)});
        }
    }
    return {start: bottom, end: top, ticks,
        at: ns => bottom + Math.log(Math.max(ns, low) / low) * perLog};
}

export function columnLines(x, top, bottom) {
    return x.ticks.map(({value, label}) => [
        svg("line", {class: "grid", x1: x.at(value), x2: x.at(value), y1: top, y2: bottom}),
        svg("text", {class: "tick middle", x: x.at(value), y: bottom + 16}, label)]);
}

export function gridOf(x, y) {
    return [columnLines(x, y.end, y.start), y.ticks.map(({value, label}) => [
        svg("line", {class: "grid", x1: x.start, x2: x.end, y1: y.at(value), y2: y.at(value)}),
        svg("text", {class: "tick end", x: x.start - 8, y: y.at(value) + 4}, label)])];
}
