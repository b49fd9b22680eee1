// An MPI job as a whole: its ranks against time, and who made the others wait.
import {hint, html, section, svg} from "./dom.js";
import {count, duration, share} from "./format.js";
import {OTHER_GROUP, markOf, shareBar, swatch} from "./marks.js";
import {columnLines, timeScale} from "./scales.js";
import {numberColumn, table, textColumn, wordColumn} from "./table.js";
import {showTooltips} from "./tooltip.js";

const RANKS_LEFT = 56;
const RANKS_TOP = 8;
const MOST_RANK_LABELS = 16;

function rankCost(ns) {
    return duration(ns).replace(/\s/, " rank-");
}

function jobCause(cause) {
    const own = [cause.name, cause.detail && `(${cause.detail})`].filter(Boolean).join(" ");
    return cause.root ? `${own} → ${cause.root.kind} ${cause.root.name}` : own;
}

function ranksPlot(job, groupOf) {
    const width = Math.max(320, Math.min(1100, document.documentElement.clientWidth - 64));
    const height = Math.min(420, 24 * job.ranks);
    const lane = height / job.ranks;
    const x = timeScale(0, Math.max(job.end_ns - job.start_ns, 1), RANKS_LEFT, width - 16);
    const y = rank => RANKS_TOP + (rank + 0.5) * lane;
    const every = Math.ceil(job.ranks / MOST_RANK_LABELS);
    const labels = Array.from({length: Math.ceil(job.ranks / every)}, (unused, i) => i * every);
    const delays = new Map();
    const marks = job.delays.slice().reverse().map(delay => {
        const {path, colour} = markOf(groupOf(delay.kind));
        const size = 0.6 + 1.2 * Math.sqrt(delay.cost_ns / job.delays[0].cost_ns);
        const mark = svg("path", {class: "delay", d: path, fill: colour, "fill-rule": "evenodd",
            transform: `translate(${x.at(delay.start_ns - job.start_ns)} ${y(delay.rank)}) ` +
                `scale(${size})`});
        delays.set(mark, delay);
        return mark;
    });
    const plot = html("div", {class: "plot"},
        svg("svg", {viewBox: `0 0 ${width} ${height + 32}`, role: "img",
            "aria-label": "When each rank held the others up"},
        columnLines(x, RANKS_TOP, RANKS_TOP + height),
        labels.map(rank => [
            svg("line", {class: "grid", x1: x.start, x2: x.end, y1: y(rank), y2: y(rank)}),
            svg("text", {class: "tick end", x: x.start - 8, y: y(rank) + 4}, count(rank))]),
        marks));
    showTooltips(plot, ({target}) => {
        const delay = delays.get(target);
        return delay && [`${delay.kind} ${delay.cause} on ${delay.host}`,
            `lost ${duration(delay.lost_ns)}, and cost ${rankCost(delay.cost_ns)}`];
    });
    return plot;
}

function hangSection({waiting, absent}) {
    const where = ({rank, host, last_call: call, away_ns: ns, ended, doing}) => !call ?
        `Rank ${rank} left no recording.` :
        `Rank ${rank} on ${host} ${ended ? "ended" : `was still outside MPI ${duration(ns)}`} ` +
            `after ${call}${doing ? `: ${doing.kind} ${jobCause(doing)}` : ""}.`;
    return section("hang", "The job did not finish", html("ul", {},
        waiting.map(({ranks, call, waited_ns: ns, never_arrived: missing}) => html("li", {},
            `Ranks ${ranks} had waited ${duration(ns)} in ${call}.`,
            missing && ` Never arrived: ${missing}.`)),
        absent.map(absence => html("li", {}, where(absence)))));
}

function jobCauseTable(job, groupOf) {
    return table("Causes of the job", [
        numberColumn("Share", cause => cause.ns,
            (ns, cause) => shareBar(ns, job.cost_ns, groupOf(cause.kind))),
        numberColumn("Cost", cause => cause.ns, rankCost),
        numberColumn("Calls", cause => cause.count),
        wordColumn("Rank", cause => cause.rank === null ? "" : String(cause.rank)),
        wordColumn("Host", cause => cause.rank === null ? "" : cause.host),
        wordColumn("Kind", cause => cause.kind),
        textColumn("Cause", cause => [jobCause(cause), cause.call_site].filter(Boolean).join(", ")),
    ], job.causes, {limit: 8, searchable: job.causes.length > 20});
}

function imbalanceSection({imbalance}) {
    return section("imbalance", "Steady imbalance", table("Imbalance", [
        numberColumn("Cost", row => row.cost_ns, rankCost),
        numberColumn("Mean wait", row => row.wait_ns, duration),
        wordColumn("Usually last", row => `rank ${row.rank} on ${row.host}`),
        textColumn("Call", row => row.call),
    ], imbalance, {limit: 8}), hint("Ranks wait here every time, apart from the late calls."));
}

export function jobSections(job) {
    const kinds = [...new Set(job.delays.map(delay => delay.kind))].slice(0, OTHER_GROUP);
    const groupOf = kind => kinds.includes(kind) ? kinds.indexOf(kind) : OTHER_GROUP;
    return [!job.finished && hangSection(job),
        section("ranks", "Which rank was late, and when",
            html("p", {class: "verdict"}, `${count(job.late_calls)} of ${count(job.calls)} calls ` +
                `were late by ${duration(job.late_by_ns)} or more, and cost ` +
                `${rankCost(job.cost_ns)}.`,
            job.unexplained_ns > 0 &&
                ` ${share(job.unexplained_ns, job.cost_ns)} of that is unexplained.`),
            job.delays.length > 0 && [ranksPlot(job, groupOf),
                html("div", {class: "legend"},
                    kinds.map(kind => html("span", {}, swatch(groupOf(kind)), kind))),
                hint("Each mark is a delay of one rank. A larger mark cost the job more.")],
            job.causes.length > 0 && jobCauseTable(job, groupOf)),
        job.imbalance.length > 0 && imbalanceSection(job)];
}
