// Unpacks what output/html/html_result.c and output/html/report_html.c wrote.
import {bytes} from "./format.js";
import {assignGroups} from "./groups.js";

// The causes of a point follow its fixed fields in pairs.
const FIXED_FIELDS = 6;
const END_NAMES = new Map([["local", "the local end"], ["peer", "the peer"]]);

function sideNames(sides) {
    const hosts = sides.map(facts => facts.hostname);
    const ends = [...END_NAMES.keys()];
    if (hosts.every(Boolean) && new Set(hosts).size === hosts.length)
        return hosts;
    return hosts.map((_, side) => ends[side] ?? `${ends[1]} ${side}`);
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
    const top = parts.length > 0 && parts[0].ns >= row[4] ? parts[0].cause : null;
    return {start: row[0], duration: row[1], iteration: row[2], excess: row[3], unexplained: row[4],
        incomplete: row[5] > 0, parts, top, group: 0, thread: 0, timeline: null};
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
    const outliers = [...result.timelines.map(entry => inFull(result, entry)),
        ...result.points.map(row => pointOf(result, row))];
    // The sort is stable, so of an outlier's copies the fullest comes first.
    outliers.sort((a, b) => a.start - b.start || a.iteration - b.iteration);
    result.byTime = outliers.filter(({start, iteration}, i) =>
        i === 0 || start !== outliers[i - 1].start || iteration !== outliers[i - 1].iteration);
    result.byDuration = result.byTime.slice().sort((a, b) => b.duration - a.duration);
    // Outliers up to this long may be missing from the page.
    const lastPoint = result.points[result.points.length - 1];
    const leastKnown = lastPoint ? lastPoint[1] : Math.min(result.max,
        ...result.timelines.slice(-1).map(([row]) => row[1]));
    result.cutoff = result.byTime.length < result.outlierCount ? leastKnown : 0;
    assignGroups(result);
}

export function causeLabel(cause) {
    return cause.where ? `${cause.text} on ${END_NAMES.get(cause.where) || cause.where}` :
        cause.text;
}
