// The tables of `profile`, from its JSON document.
import {choice, fill, hint, html, section, tiles} from "./dom.js";
import {flameGraph} from "./flame.js";
import {count, counted, duration, percent} from "./format.js";
import {bar} from "./marks.js";
import {numberColumn, table, textColumn, wordColumn} from "./table.js";

const LEVEL_TITLES = {l1: "L1", fill_buffer: "Fill buffer", l2: "L2", l3: "L3", ram: "RAM",
    remote: "Remote", other: "Other"};
const SLOT_TITLES = {retiring: "retiring", bad_speculation: "bad speculation",
    front_end: "front end", back_end: "back end", memory: "memory"};

function placeLabel(symbol, into, object) {
    return `${symbol ? `${symbol}+` : ""}0x${into.toString(16)}<${object}>`;
}

function sourceLine({file, line}) {
    return file ? `${file}:${line}` : "";
}

// The key of each table, its title, and how it names a row.
const PROFILE_VIEWS = [
    ["rows", "Addresses",
        row => placeLabel(row.symbol, row.offset, row.object) + (row.spin ? " (spin loop)" : "")],
    ["functions", "Functions", row => `${row.symbol || "(no symbol)"}<${row.object}>`],
    ["lines", "Lines", row => sourceLine(row) || `(no line)<${row.object}>`],
    ["objects", "Objects", row => row.path || row.object],
    ["processes", "Processes", row => `${row.comm} (pid ${row.pid})`],
    ["regions", "Variables and mappings", row => `${row.symbol || ""}<${row.region}>`],
    ["data", "Data addresses", row => placeLabel(row.symbol, row.offset, row.region)],
];

function asCode(text) {
    return html("code", {}, text);
}

function levelsSeen(sampled) {
    return Object.keys(LEVEL_TITLES).filter(level => sampled.levels && sampled.levels[level] > 0);
}

function hitTable(sampled, [key, title, nameOf]) {
    let sum = 0;
    const rows = sampled[key].map(row => ({...row, cumulative: sum += row.share}));
    const cycles = row => row.latency_cycles ? row.latency_cycles.mean : 0;
    return table(title, [
        numberColumn("Samples", row => row.count),
        numberColumn("Self", row => row.share, part =>
            html("span", {class: "share"}, percent(part, 1), bar(part, rows[0].share))),
        numberColumn("Cumulative", row => row.cumulative, part => percent(part, 1)),
        ...levelsSeen(sampled).map(level => numberColumn(LEVEL_TITLES[level],
            row => row.levels[level] / row.count, part => percent(part, 1))),
        sampled.latency_cycles && numberColumn("Cycles", cycles, mean => mean > 0 && count(mean)),
        textColumn(title, nameOf, asCode),
        key === "rows" && rows.some(row => row.file) && textColumn("Source", sourceLine),
    ], rows, {limit: 25, searchable: true});
}

function listingTable({listing}) {
    const most = listing.reduce((largest, line) => Math.max(largest, line.count), 0);
    return table("Instructions", [
        numberColumn("Samples", line => line.count, number =>
            html("span", {class: "share"}, number > 0 && count(number), bar(number, most))),
        wordColumn("Address", line => placeLabel(line.symbol, line.offset, line.object)),
        textColumn("Instruction", line => line.instruction, asCode),
        listing.some(line => line.file) && textColumn("Source", sourceLine),
    ], listing, {limit: 60, searchable: true});
}

function coreFigures(core) {
    const fixed = value => value.toFixed(2);
    return [["GHz", core.gigahertz, fixed],
        ["instructions a cycle", core.instructions_per_cycle, fixed],
        ...Object.entries(SLOT_TITLES).map(([key, title]) =>
            [title, core[key], part => percent(part, 1)])]
        .filter(([, value]) => typeof value === "number")
        .map(([title, value, show]) => [title, show(value)]);
}

function profileSummary(sampled, {duration_ns: length, core}) {
    const {event, samples, functions: [top]} = sampled;
    return html("section", {id: "summary", "aria-label": "Summary"},
        html("p", {class: "verdict"},
            `${counted(samples, "sample")} of ${event.name} in ${duration(length)}.`,
            top && [` The most, ${percent(top.share, 1)}, fell in `,
                !top.symbol && "code without a symbol in ", html("b", {}, top.symbol || top.object),
                "."]),
        tiles([["precise", event.precise > 0 ? `${event.precise} (${event.mechanism})` : "no"],
            event.period > 0 ? ["period", count(event.period)] : ["Hz", count(event.frequency)],
            ...levelsSeen(sampled).map(level =>
                [LEVEL_TITLES[level], percent(sampled.levels[level], samples)]),
            ...coreFigures(core)]),
        sampled.caveats.map(text => hint(text)),
        sampled.uneven.map(block => html("p", {class: "warning"},
            `Uneven samples at ${placeLabel(block.symbol, block.offset, block.object)}: `,
            block.explanation)));
}

function eventSections(sampled, profile) {
    const views = PROFILE_VIEWS.filter(([key]) => sampled[key] && sampled[key].length > 0);
    const hits = html("div");
    return [profileSummary(sampled, profile),
        views.length > 0 && section("hits", "Where the samples fell",
            choice("Group by", views, ([, title]) => title,
                view => fill(hits, hitTable(sampled, view))), hits),
        sampled.stacks && sampled.stacks.length > 0 &&
            section("stacks", "Call stacks", flameGraph(sampled.stacks)),
        sampled.listing && section("listing", "The hottest code", listingTable(sampled))];
}

export function profileSections(profile) {
    const events = [profile, ...profile.other_events].filter(sampled => sampled.event);
    const body = html("div");
    if (events.length < 2)
        return events.map(sampled => eventSections(sampled, profile));
    return [choice("Event", events, sampled => sampled.event.name,
        sampled => fill(body, eventSections(sampled, profile))), body];
}
