// One outlier's events on both hosts, nested under what they interrupted, and the threads that it
// waited for.
import {drawWhenSized, fill, fitted, folded, html, stackOf, svg} from "./dom.js";
import {counted, duration, offset} from "./format.js";
import {markOf} from "./marks.js";
import {clamp, columnLines, timeScale} from "./scales.js";
import {numberColumn, table, textColumn, wordColumn} from "./table.js";
import {showTooltips} from "./tooltip.js";
import {Zoom} from "./zoom.js";

const TIMELINE = {right: 28, row: 22, gap: 8, axis: 24, deepest: 12};
const BOLD_WIDENING = 1.2;

// On a narrow screen a lane's name stands above it, and not beside it.
function laneLayout() {
    return innerWidth < 640 ? {left: 4, right: 22, title: 16} : {...TIMELINE, left: 150, title: 0};
}

// Gives each span the first row that is free at its start. Returns the number of rows.
function nest(spans) {
    const busyUntil = [];
    for (const span of spans) {
        const free = busyUntil.findIndex(end => end <= span.at);
        span.depth = Math.min(free < 0 ? busyUntil.length : free, TIMELINE.deepest);
        busyUntil[span.depth] = span.at + span.length;
    }
    return Math.max(1, busyUntil.length);
}

// A stall lies in the gap where it began, and in any later one that no traced event explains.
function blameGaps(spans, {parts, duration: length}) {
    for (const gap of spans.filter(span => span.isGap && span.at < length)) {
        const stall = parts.find(({cause}) => cause.kind === "stall" && cause.side === gap.side);
        const meets = span => span.at < gap.at + gap.length && gap.at < span.at + span.length;
        // Filled for a small part, a long gap would outshine the event that it holds.
        if (!stall || stall.at >= gap.at + gap.length || stall.ns < gap.length / 2)
            continue;
        if (stall.at >= gap.at ||
            !spans.some(span => !span.isGap && span.side === gap.side && meets(span)))
            gap.blamed = stall;
    }
}

function placeOf(result, side, cpus) {
    const name = result.twoEnds ? result.host.sideNames[side] : "";
    return [name, cpus.length > 0 && `cpu ${cpus.join(",")}`].filter(Boolean).join(" ");
}

// A link is no event: it says whom the thread woke at its end.
function otherThreads(spans) {
    const lanes = new Map();
    for (const span of spans) {
        if (!lanes.has(span.tid)) {
            lanes.set(span.tid,
                {name: span.thread, side: span.side, tid: span.tid, spans: [], links: []});
        }
        lanes.get(span.tid)[span.wakes === undefined ? "spans" : "links"].push(span);
    }
    return lanes.values();
}

function arrows(lanes, x) {
    const middle = lane => lane.first + TIMELINE.row / 2;
    return lanes.flatMap(lane => (lane.links ?? []).map(link => {
        const woken = lanes.find(other => other.side === lane.side && other.tid === link.wakes);
        const at = x.at(link.at + link.length);
        const tip = woken && middle(woken);
        const back = woken && woken.top < lane.top ? 6 : -6;
        return woken && at >= x.start && at <= x.end && svg("path", {class: "wake",
            d: `M${at},${middle(lane)}V${tip}m-4,${back}l4,${-back}l4,${back}`});
    }));
}

function lanesOf(result, outlier, {spans, samples}, {title}) {
    const whole = {at: 0, length: outlier.duration, kind: result.noun, isWhole: true,
        text: result.title || (result.twoEnds ? "round trip" : "the loop")};
    const lanes = [{name: result.noun, spans: [whole]}];
    blameGaps(spans, outlier);
    for (const side of result.twoEnds ? [0, 1] : [0]) {
        const own = spans.filter(span => !span.thread && (span.side === side || !result.twoEnds));
        const cpus = new Set(own.filter(span => !span.isGap).map(span => span.cpu));
        lanes.push({name: placeOf(result, side, [...cpus]) || "events", spans: own, side,
            tid: 0, empty: result.host.sides[side].traced ? "no event" : "not traced"});
        lanes.push(...otherThreads(spans.filter(span => span.thread && span.side === side)));
    }
    if (samples.length) {
        lanes.push({name: "samples",
            spans: samples.map(sample => ({...sample, length: 0, kind: "sample"}))});
    }
    let top = 0;
    for (const lane of lanes) {
        const first = top + title + TIMELINE.gap / 2;
        Object.assign(lane, {top, first,
            height: title + nest(lane.spans) * TIMELINE.row + TIMELINE.gap});
        for (const span of lane.spans)
            Object.assign(span, {lane, top: first + span.depth * TIMELINE.row});
        top += lane.height;
    }
    return lanes;
}

function spanLines(span) {
    return [html("b", {}, `${span.kind}: ${span.text}`),
        [`${span.lane.name}, ${offset(span.at)}`, span.length > 0 && `, ${duration(span.length)}`],
        span.blamed && `its cause is blamed for ${duration(span.blamed.ns)}`];
}

function spanShape(span, x, isCurrent) {
    const left = clamp(x.at(span.at), x.start, x.end);
    const width = Math.max(2, clamp(x.at(span.at + span.length), x.start, x.end) - left);
    const look = span.blamed ? "blamed" : span.isGap ? "gap" : span.isWhole ? "whole" : "passing";
    const label = fitted(`${span.kind}: ${span.text}, ${duration(span.length)}`, width - 8);
    const node = svg("g", {class: `span ${look}${isCurrent ? " current" : ""}`,
        style: span.blamed && `color: ${markOf(span.blamed.cause.group).colour}`},
    svg("rect", {x: left, y: span.top + 1, width, height: TIMELINE.row - 2, rx: 2}),
    label && svg("text", {x: left + 5, y: span.top + 15}, label));
    node.span = span;
    return node;
}

function laneShape(lane, x, {title}) {
    const baseline = lane.first + 15;
    const bottom = lane.top + lane.height;
    const place = title ? {class: "lane", x: x.start, y: lane.top + title - 1} :
        {class: "lane end", x: x.start - 8, y: baseline};
    return [svg("text", place, svg("title", {}, lane.name),
        fitted(lane.name, ((title ? x.end : x.start) - 8) / BOLD_WIDENING)),
    svg("line", {class: "grid", x1: 0, x2: x.end, y1: bottom, y2: bottom}),
    lane.spans.length === 0 &&
        svg("text", {class: "tick", x: x.start + 5, y: baseline}, lane.empty)];
}

function eventTable(events) {
    return table("Events", [
        numberColumn("Start", span => span.at, offset),
        numberColumn("Length", span => span.length, duration),
        wordColumn("Where", span => span.lane.name),
        wordColumn("Kind", span => span.kind),
        textColumn("Event", span => span.text, (text, span) => [text, stackOf(span.stack)]),
        wordColumn("Blamed", span => span.blamed ? "yes" : ""),
    ], events, {limit: 50});
}

export function timelineView(result, outlier) {
    const layout = laneLayout();
    const lanes = lanesOf(result, outlier, outlier.timeline(), layout);
    const spans = lanes.flatMap(lane => lane.spans).sort((a, b) => a.at - b.at);
    const height = lanes.reduce((sum, lane) => sum + lane.height, 0);
    const picture = svg("svg", {height: height + TIMELINE.axis});
    const readout = html("span", {class: "hint", id: "current-event", "aria-live": "polite"});
    const node = html("div", {class: "plot", id: "timeline", tabindex: 0, role: "application",
        "aria-label": "Timeline. Arrow keys step through events, Enter zooms to one."}, picture);
    const margin = outlier.duration / 20;
    let current = null;

    const redraw = drawWhenSized(node, width => {
        const x = timeScale(zoom.from, zoom.to, layout.left, width - layout.right);
        fill(picture, columnLines(x, 0, height), lanes.map(lane => laneShape(lane, x, layout)),
            spans.filter(span => span.at <= zoom.to && span.at + span.length >= zoom.from)
                .map(span => spanShape(span, x, span === current)), arrows(lanes, x));
    });
    const zoom = new Zoom(clamp(spans[0].at, -outlier.duration, 0) - margin,
        Math.min(spans.reduce((end, span) => Math.max(end, span.at + span.length), 0),
            2 * outlier.duration) + margin, layout, redraw);
    const choose = span => {
        if (!span)
            return;
        current = span;
        fill(readout, spanLines(span).filter(Boolean).map((line, i) => [i > 0 && " · ", line]));
        zoom.reveal(span.at + span.length / 2);
    };
    zoom.control(node, {
        ArrowLeft: () => choose(spans[spans.indexOf(current) - 1]),
        ArrowRight: () => choose(spans[spans.indexOf(current) + 1]),
        Enter: () => current && zoom.show(current.at - current.length / 4, current.length * 1.5),
    }, event => choose(event.target.parentNode.span));
    showTooltips(node, ({target: {parentNode: {span}}}) => span && spanLines(span));

    const events = spans.filter(span => !span.isWhole);
    return [html("div", {class: "tools"}, zoom.buttons()), node, readout,
        html("p", {class: "hint keys"}, "Filled events are of a cause in the table below; pale " +
            "ones are not. Drag to zoom. Keys: ← → by event, Enter zoom to it, + − 0 zoom."),
        events.length > 0 && folded(counted(events.length, "event"), () => eventTable(events))];
}
