// Unpacks what export/html_result.c and export/report_html.c wrote.
import {bytes} from "./format.js";
import {assignGroups} from "./groups.js";

// The causes of a point follow its fixed fields in pairs.
const FIXED_FIELDS = 6;
const END_NAMES = new Map([["local", "the local end"], ["peer", "the peer"]]);

function sideNames(sides) {
    const [local, remote] = sides.map(facts => facts.hostname);
    return local && remote && local !== remote ? [local, remote] : [...END_NAMES.keys()];
}

export function readHosts() {
    return [...document.querySelectorAll("script[type='application/json']")].map(node => {
        const host = JSON.parse(node.textContent);
        host.facts = host.sides[0];
        host.sideNames = sideNames(host.sides);
        host.name = host.sideNames[1] === host.sides[1].hostname ? host.sideNames.join(" ↔ ") :
            host.facts.hostname || host.label || "unnamed host";
        host.excess = host.results.reduce((sum, result) => sum + result.excess, 0);
        for (const result of host.results) {
            result.host = host;
            result.title = result.name || (result.bytes ? bytes(result.bytes) : "");
            result.noun = result.interruptions ? "interruption" : "iteration";
            for (const cause of result.twoEnds ? result.causes : [])
                cause.where = cause.kind === "fabric" ? "" : host.sideNames[cause.side];
            for (const total of result.totals)
                total.cause = result.causes[total.cause];
        }
        return host;
    });
}

function outlierOf(row, parts) {
    const [start, duration, iteration, excess, unexplained, incomplete] = row;
    const explained = parts.length > 0 && parts[0].ns >= unexplained;
    return {start, duration, iteration, excess, unexplained, incomplete: incomplete > 0, parts,
        top: explained ? parts[0].cause : null, group: 0, timeline: null};
}

function pointOf(result, row) {
    const parts = [];
    for (let i = FIXED_FIELDS; i < row.length; i += 2)
        parts.push({cause: result.causes[row[i]], ns: row[i + 1]});
    return outlierOf(row, parts);
}

function inFull(result, [row, causes, spans, samples]) {
    const {texts} = result;
    const parts = causes.map(([cause, ns, traced, at, cpu, text, stack, address]) =>
        ({cause: result.causes[cause], ns, traced, at, cpu, text: texts[text], stack: texts[stack],
            address: texts[address]}));
    const outlier = outlierOf(row, parts);
    outlier.thread = row[FIXED_FIELDS];
    outlier.timeline = () => ({
        spans: spans.map(([at, length, side, cpu, kind, isGap, text, part, stack]) =>
            ({at, length, side, cpu, isGap, kind: isGap ? "gap" : result.host.kinds[kind],
                text: texts[text], stack: texts[stack],
                blamed: parts[part]})),
        samples: samples.map(([at, text]) => ({at, text: texts[text]})),
    });
    return outlier;
}

// Adds `byTime` and `byDuration` (worst first) to a result, when it is first shown.
export function unpackOutliers(result) {
    if (result.byTime)
        return;
    const byStart = new Map();
    const outliers = [];
    const add = outlier => {
        const known = byStart.get(outlier.start);
        if (known && known.iteration === outlier.iteration)
            return;
        if (outlier.timeline)
            byStart.set(outlier.start, outlier);
        outliers.push(outlier);
    };
    result.timelines.forEach(entry => add(inFull(result, entry)));
    result.points.forEach(row => add(pointOf(result, row)));
    result.byDuration = outliers.slice().sort((a, b) => b.duration - a.duration);
    result.byTime = outliers.sort((a, b) => a.start - b.start);
    // Outliers up to this long may be missing from the page.
    const lastPoint = result.points[result.points.length - 1];
    const leastKnown = lastPoint ? lastPoint[1] : Math.min(result.max,
        ...result.timelines.slice(-1).map(([row]) => row[1]));
    result.cutoff = outliers.length < result.outlierCount ? leastKnown : 0;
    assignGroups(result);
}

export function causeLabel(cause) {
    return cause.where ? `${cause.text} on ${END_NAMES.get(cause.where) || cause.where}` :
        cause.text;
}
