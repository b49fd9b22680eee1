// The tables of `count`, from its JSON document.
import {button, fill, hint, html, section, tiles} from "./dom.js";
import {count, counted, duration} from "./format.js";
import {bar} from "./marks.js";
import {idColumn, numberColumn, table, textColumn, wordColumn} from "./table.js";

// The key of a total, its title, and the key of its parts.
const TALLIES = [
    ["interrupts", "Interrupts", "interrupts_by_source"],
    ["softirqs", "Softirqs", "softirqs_by_name"],
    ["syscalls", "Syscalls", "syscalls_by_name"],
    ["page_faults", "Page faults"],
    ["context_switches", "Switches", "context_switches_by_kind"],
    ["traps", "Traps", "traps_by_name"],
];
const METERS = [["cpu_ns", "CPU time"], ["instructions", "Instructions"],
    ["instructions_corrected", "Corrected"], ["cycles", "Cycles"]];

function figureText(key, value) {
    if (value === null)
        return "unavailable";
    return key === "cpu_ns" ? duration(value) : count(value);
}

function figureColumns(total, countsOf) {
    return [...TALLIES, ...METERS].filter(([key]) => total[key] !== null).map(([key, title]) =>
        numberColumn(title, row => countsOf(row)[key], value => figureText(key, value)));
}

function partsTable(counts, [key, title, partsKey]) {
    const figure = (group, name) => counts[group][partsKey][name];
    const has = group => counts[group] && counts[group][partsKey];
    return counts[key] > 0 && partsKey && html("div", {}, table(title, [
        textColumn(title, ([name]) => name),
        numberColumn("Count", ([, number]) => number, number =>
            html("span", {class: "share"}, count(number), bar(number, counts[key]))),
        has("user") && numberColumn("In user mode", ([name]) => figure("user", name)),
        has("time_ns") && numberColumn("Time", ([name]) => figure("time_ns", name), duration),
    ], Object.entries(counts[partsKey]).sort((a, b) => b[1] - a[1]), {limit: 10}));
}

function breakdown(counts, total) {
    return [html("div", {class: "halves"}, TALLIES.map(tally => partsTable(counts, tally))),
        counts.threads && table("Threads", [
            textColumn("Thread", thread => thread.comm),
            idColumn("tid", ({tid}) => tid),
            ...figureColumns(total, thread => thread),
        ], counts.threads, {searchable: true})];
}

function processSections({total, processes}) {
    const subject = html("p", {"aria-live": "polite"});
    const parts = html("div");
    const show = counts => {
        fill(subject, counts === total ? "All processes." :
            [html("b", {}, `${counts.comm} (pid ${counts.pid})`), " ",
                button("Show all processes", () => show(total), {class: "link"})]);
        fill(parts, breakdown(counts, total));
    };
    show(total);
    return [section("processes", "By process", table("Processes", [
        textColumn("Process", process => process.comm, (comm, process) =>
            button(comm || "unnamed", () => show(process), {class: "link"})),
        idColumn("pid", ({pid}) => pid),
        ...figureColumns(total, process => process),
    ], processes, {searchable: true})), section("sources", "By source", subject, parts)];
}

function intervalSection({intervals, total, start_ns: start}) {
    return intervals && section("intervals", "Over time", table("Intervals", [
        numberColumn("From", interval => interval.start_ns - start, duration),
        ...figureColumns(total, interval => interval.total),
        textColumn("Busiest process", ({processes: [first]}) => first && first.comm),
    ], intervals));
}

function verifySection({verify}) {
    const growth = ({low, high}) => low === high ? count(low) : `${count(low)} to ${count(high)}`;
    return verify && section("verify", "Checked against /proc/interrupts", table("Check", [
        wordColumn("Row", check => check.row),
        numberColumn("cpu", check => check.cpu, cpu => cpu),
        numberColumn("Traced", check => check.traced, traced => figureText("", traced)),
        numberColumn("Grew by", check => check.low, (low, check) => growth(check)),
        wordColumn("Verdict", check => check.verdict),
        textColumn("Source", check => [check.description, check.reason].filter(Boolean).join(": ")),
    ], verify.rows));
}

export function countSections(counts) {
    const {total, processes, exact} = counts;
    const figures = [...TALLIES, ...METERS].filter(([key]) => total[key] !== null);
    return [html("section", {id: "summary", "aria-label": "Summary"},
        html("p", {class: "verdict"}, `${counted(total.interrupts, "interrupt")} hit `,
            processes.length === 1 ? processes[0].comm : `${count(processes.length)} processes`,
            ` in ${duration(counts.duration_ns)}.`, exact && " The counts are exact."),
        tiles(figures.map(([key, title]) => [title, figureText(key, total[key])])),
        !exact && html("p", {class: "warning"}, `Not exact: ${counts.inexact_reason}`),
        counts.no_pmu_reason && hint(`Instructions are unavailable: ${counts.no_pmu_reason}`),
        counts.not_visible && hint(`Not visible on this kernel: ${counts.not_visible}`)),
    processSections(counts), intervalSection(counts), verifySection(counts)];
}
