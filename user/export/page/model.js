// Unpacks what export/html_result.c and export/report_html.c wrote.
import {bytes} from "./format.js";
import {OTHER_GROUP, UNEXPLAINED_GROUP} from "./marks.js";

// The causes of a point follow its fixed fields in pairs.
const FIXED_FIELDS = 6;

function sideNames(sides) {
    const [local, remote] = sides.map(facts => facts.hostname);
    return local && remote && local !== remote ? [local, remote] : ["local", "peer"];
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
            result.causes.forEach((cause, number) => {
                cause.group = Math.min(number, OTHER_GROUP);
                cause.where = result.twoEnds && cause.kind !== "fabric" ?
                    host.sideNames[cause.side] : "";
            });
            for (const total of result.totals)
                total.cause = result.causes[total.cause];
        }
        return host;
    });
}

function outlierOf(row, parts) {
    const [start, duration, iteration, excess, unexplained, incomplete] = row;
    const explained = parts.length > 0 && parts[0].ns >= unexplained;
    const top = explained ? parts[0].cause : null;
    const unnamed = unexplained < excess / 2 ? OTHER_GROUP : UNEXPLAINED_GROUP;
    return {start, duration, iteration, excess, unexplained, incomplete: incomplete > 0, parts, top,
        group: top ? top.group : parts.length ? UNEXPLAINED_GROUP : unnamed, timeline: null};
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
}

export function causeLabel(cause) {
    return cause.where ? `${cause.text} (${cause.where})` : cause.text;
}

// The groups that occur in a result, with their labels.
export function groupsOf(result) {
    const groups = result.causes.slice(0, OTHER_GROUP).map(cause =>
        ({group: cause.group, label: causeLabel(cause)}));
    if (result.causes.length > OTHER_GROUP)
        groups.push({group: OTHER_GROUP, label: "other causes"});
    if (result.unexplained > 0)
        groups.push({group: UNEXPLAINED_GROUP, label: "unexplained"});
    return groups;
}
