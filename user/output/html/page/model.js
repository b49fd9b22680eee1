// Unpacks what output/html/html_result.c and output/html/report_html.c wrote.
import {bytes} from "./format.js";
import {assignGroups, findFamilies} from "./groups.js";
import {UNEXPLAINED_GROUP} from "./marks.js";

// The causes of a point follow its fixed fields in pairs.
const FIXED_FIELDS = 8;
const STATE_REMARKS = [null, "still open", "abandoned"];
const END_NAMES = new Map([["local", "the local end"], ["peer", "the peer"]]);

function sideNames(sides) {
    const hosts = sides.map(facts => facts.hostname);
    const ends = [...END_NAMES.keys()];
    if (hosts.every(Boolean) && new Set(hosts).size === hosts.length)
        return hosts;
    return hosts.map((_, side) => ends[side] ?? `${ends[1]} ${side}`);
}

export function prepareHost(host) {
    host.facts = host.sides[0];
    host.sideNames = sideNames(host.sides);
    host.name = !host.job && host.sideNames[1] === host.sides[1].hostname ?
        host.sideNames.join(" ↔ ") : host.facts.hostname || host.label || "unnamed host";
    host.excess = host.results.reduce((sum, result) => sum + result.excess, 0);
    for (const result of host.results) {
        result.host = host;
        result.title = result.name || (result.bytes ? bytes(result.bytes) : "");
        result.noun = result.interruptions ? "interruption" : host.job ? "call" : "iteration";
        for (const cause of result.twoEnds ? result.causes : [])
            cause.where = cause.kind === "fabric" ? "" : host.sideNames[cause.side];
        for (const total of result.totals)
            total.cause = result.causes[total.cause];
        findFamilies(result);
    }
    return host;
}

function outlierOf(result, row, parts) {
    const [start, duration, iteration, excess, unexplained, flags, thread, label] = row;
    const top = parts.length > 0 && parts[0].ns >= unexplained ? parts[0].cause : null;
    return {start, duration, iteration, excess, unexplained, thread, parts, top,
        label: result.texts[label], incomplete: (flags & 1) > 0, state: flags >> 1,
        partlyUnexplained: unexplained > excess / 10, group: 0, timeline: null};
}

function pointOf(result, row) {
    const parts = [];
    for (let i = FIXED_FIELDS; i < row.length; i += 2) {
        const [cause, text, pid] = result.tasks[row[i]];
        parts.push({cause: result.causes[cause], ns: row[i + 1], text: result.texts[text], pid});
    }
    return outlierOf(result, row, parts);
}

function inFull(result, [row, causes, spans, samples]) {
    const {texts} = result;
    const parts = causes.map(([cause, ns, traced, at, cpu, text, stack, address, pid]) =>
        ({cause: result.causes[cause], ns, traced, at, cpu, text: texts[text], stack: texts[stack],
            address: texts[address], pid}));
    const outlier = outlierOf(result, row, parts);
    outlier.timeline = () => ({
        spans: spans.map(([at, length, side, cpu, kind, isGap, text, part, stack,
            thread, tid, wakes]) =>
            ({at, length, side, cpu, isGap, kind: isGap ? "gap" : result.host.kinds[kind],
                text: texts[text], stack: texts[stack], thread: texts[thread], tid, wakes,
                blamed: parts[part]})),
        samples: samples.map(([at, text]) => ({at, text: texts[text]})),
    });
    return outlier;
}

// Adds `byTime` and `byDuration` (worst first) to a result, when it is first shown.
export function unpackOutliers(result) {
    if (result.byTime)
        return;
    const outliers = [...result.timelines.map(entry => inFull(result, entry)),
        ...result.points.map(row => pointOf(result, row))];
    // The sort is stable, so of an outlier's copies the fullest comes first.
    outliers.sort((a, b) => a.start - b.start || a.thread - b.thread ||
        a.iteration - b.iteration || b.duration - a.duration);
    result.byTime = outliers.filter((outlier, i) => i === 0 ||
        ["start", "thread", "iteration"].some(key => outlier[key] !== outliers[i - 1][key]));
    result.byDuration = result.byTime.slice().sort((a, b) => b.duration - a.duration);
    if (result.byTime.length >= result.outlierCount || result.cutoff <= result.threshold)
        result.cutoff = 0;
    assignGroups(result);
}

export function causeLabel(cause, text = cause.text) {
    return cause.where ? `${text} on ${END_NAMES.get(cause.where) || cause.where}` : text;
}

// As for `report --cause`, a tenth of an outlier or less does not count as unexplained.
export function timeOf(outlier, cause) {
    if (cause.group === UNEXPLAINED_GROUP)
        return outlier.partlyUnexplained ? outlier.unexplained : 0;
    return outlier.parts.reduce((sum, part) => sum + (part.cause === cause ? part.ns : 0), 0);
}

export function remarksOn({state, incomplete}) {
    return [STATE_REMARKS[state], incomplete && "incomplete"].filter(Boolean);
}
