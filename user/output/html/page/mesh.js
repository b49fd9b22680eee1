// A mesh: its suspects, a matrix of its pairs, and the pair that is chosen.
import {choice, fill, hint, html, section, svg, tiles} from "./dom.js";
import {count, duration} from "./format.js";
import {numberColumn, table, textColumn, wordColumn} from "./table.js";
import {showTooltips} from "./tooltip.js";

const MESH_FIGURES = [["Median", pair => pair.latency.p50],
    ["In the fabric", pair => pair.typical_ns ? pair.typical_ns.fabric : null],
    ["p99", pair => pair.latency.p99]];
const CELL = 24;
const MOST_HOST_LABELS = 64;

function pairTitle({from, to}) {
    return `${from} → ${to}`;
}

function pairDetails(pair) {
    const {latency, typical_ns: typical} = pair;
    const figures = [["min", latency.min], ["median", latency.p50], ["p99", latency.p99],
        ["max", latency.max]];
    return [html("h2", {}, pairTitle(pair)),
        pair.error && html("p", {class: "warning"}, pair.error),
        latency.count > 0 && tiles(figures.map(([name, ns]) => [name, duration(ns)])),
        typical && hint(`The median: ${duration(typical.from)} in ${pair.from}, `,
            `${duration(typical.fabric)} in the fabric, ${duration(typical.to)} in ${pair.to}.`),
        pair.causes.length > 0 && table("Causes of spikes", [
            numberColumn("Lost", cause => cause.ns, duration),
            numberColumn("Outliers", cause => cause.count),
            wordColumn("Host", cause => cause.host),
            wordColumn("Kind", cause => cause.kind),
            textColumn("Cause", cause => cause.name)], pair.causes)];
}

// From the usual value to eight times that, on top of a part of the usual round trip.
function cellShade(value, values, usual) {
    const floor = values[Math.floor(values.length / 4)] + usual / 4;
    return 0.12 + 0.88 * Math.min(1, Math.max(0, Math.log2((value + usual / 4) / floor) / 3));
}

function meshMatrix(mesh, valueOf, show) {
    const places = new Map(mesh.hosts.map(({name}, place) => [name, place]));
    const labelled = mesh.hosts.length <= MOST_HOST_LABELS;
    const margin = labelled ? 16 + 7 * Math.max(...mesh.hosts.map(({name}) => name.length)) : 0;
    const size = margin + CELL * mesh.hosts.length;
    const values = mesh.pairs.map(valueOf).filter(value => value !== null).sort((a, b) => a - b);
    const pairs = new Map();
    const cell = (pair, row, column) => {
        const failed = pair.error || valueOf(pair) === null;
        const node = svg("rect", {class: "cell", x: margin + CELL * places.get(column),
            y: margin + CELL * places.get(row), width: CELL - 2, height: CELL - 2,
            fill: failed ? "var(--faint)" : "var(--group-3)",
            "fill-opacity": failed ? 1 : cellShade(valueOf(pair), values, mesh.usual_ns)});
        pairs.set(node, pair);
        return node;
    };
    const plot = html("div", {class: "plot", style: `max-width: ${Math.min(size, 1000)}px`,
        onclick: ({target}) => pairs.has(target) && show(pairs.get(target))},
    svg("svg", {viewBox: `0 0 ${size} ${size}`, role: "img", "aria-label": "All pairs"},
        labelled && mesh.hosts.map(({name}, place) => [
            svg("text", {class: "tick end", x: margin - 6, y: margin + CELL * place + 15}, name),
            svg("text", {class: "tick", transform:
                `translate(${margin + CELL * place + 15} ${margin - 6}) rotate(-90)`}, name)]),
        mesh.pairs.map(pair => [cell(pair, pair.from, pair.to), cell(pair, pair.to, pair.from)])));
    showTooltips(plot, ({target}) => {
        const pair = pairs.get(target);
        return pair && [pairTitle(pair),
            pair.error || (valueOf(pair) === null ? "not traced" : duration(valueOf(pair)))];
    });
    return plot;
}

export function meshSections(mesh) {
    const details = html("section", {id: "pair", "aria-label": "The chosen pair"});
    const matrix = html("div");
    const show = pair => fill(details, pairDetails(pair)).scrollIntoView({block: "nearest"});
    const slowest = mesh.pairs.slice().sort((a, b) => b.latency.mean - a.latency.mean);
    if (slowest.length > 0)
        fill(details, pairDetails(slowest[0]));
    return [html("header", {}, html("h1", {}, html("span", {class: "brand"}, "whylat mesh"),
        ` ${count(mesh.hosts.length)} hosts over ${mesh.transport}`)),
    section("suspects", "Suspects", mesh.suspects.length === 0 ?
        html("p", {class: "verdict"}, "No host, port or link stands out from the others.") :
        table("Suspects", [wordColumn("Kind", suspect => suspect.kind),
            wordColumn("Hosts", suspect => suspect.hosts.join(" ↔ ")),
            textColumn("Reason", suspect => suspect.reason)], mesh.suspects)),
    section("matrix", "All pairs",
        choice("Figure", MESH_FIGURES, ([title]) => title,
            ([, valueOf]) => fill(matrix, meshMatrix(mesh, valueOf, show))),
        matrix, hint("Darker is slower, and grey was not measured. Click a cell for its pair.",
            mesh.pairs.length < mesh.pair_count &&
                ` The page holds ${count(mesh.pairs.length)} of ${count(mesh.pair_count)} pairs.`)),
    details,
    section("pairs", "The slowest pairs", table("Pairs", [
        textColumn("Pair", pairTitle, (title, pair) =>
            html("button", {type: "button", class: "link", onclick: () => show(pair)}, title)),
        ...MESH_FIGURES.map(([title, valueOf]) =>
            numberColumn(title, valueOf, ns => ns === null ? "" : duration(ns))),
    ], slowest, {searchable: true}))];
}
