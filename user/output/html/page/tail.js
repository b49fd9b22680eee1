// The tail of the distribution, and what removing each cause would make of it.
import {measuredTail, tailAt, tailWithout} from "./distribution.js";
import {drawWhenSized, fill, hint, html, section, svg} from "./dom.js";
import {duration, ninesLabel} from "./format.js";
import {OTHER_GROUP, UNEXPLAINED_GROUP, markOf, swatch} from "./marks.js";
import {gridOf, latencyScale} from "./scales.js";
import {numberColumn, table, textColumn} from "./table.js";

const TAIL = {height: 270, left: 64, right: 28, top: 10, bottom: 24};

function ninesScale(most, left, right) {
    const stride = Math.ceil(most * 75 / Math.max(right - left, 75));
    const values = Array.from({length: Math.floor(most / stride)}, (unused, i) => (i + 1) * stride);
    return {start: left, end: right, at: nines => left + nines / most * (right - left),
        ticks: values.map(value => ({value, label: ninesLabel(value)}))};
}

function curvePath(steps, x, y, most) {
    const corners = [];
    for (let at = x.start; at <= x.end; at++) {
        const nines = (at - x.start) / (x.end - x.start) * most;
        corners.push(`${at} ${y.at(tailAt(steps, nines)).toFixed(1)}`);
    }
    return `M${corners.join(" ")}`;
}

// `curves()` gives a list of {steps, colour, dash, width}; the last is drawn on top.
export function tailPlot(results, curves) {
    const most = Math.log10(results.reduce((all, {count}) => Math.max(all, count), 10)) + 0.15;
    const y = latencyScale(Math.min(...results.map(({min}) => min)),
        Math.max(...results.map(({max}) => max)), TAIL.height - TAIL.bottom, TAIL.top);
    const picture = svg("svg", {height: TAIL.height, role: "img",
        "aria-label": "Latency by percentile; the table holds its figures"});
    const node = html("div", {class: "plot"}, picture);
    const redraw = drawWhenSized(node, width => {
        const x = ninesScale(most, TAIL.left, width - TAIL.right);
        fill(picture, gridOf(x, y), curves().map(curve => svg("path", {class: "curve",
            d: curvePath(curve.steps, x, y, most), stroke: curve.colour,
            "stroke-dasharray": curve.dash, "stroke-width": curve.width})));
    });
    return {node, redraw};
}

// `groups` has a bit for each group.
function savedBy(groups) {
    const has = group => groups >> group & 1;
    return outlier => {
        let saved = has(UNEXPLAINED_GROUP) ? outlier.unexplained : 0;
        let unlisted = outlier.excess - outlier.unexplained;
        for (const {cause, ns} of outlier.parts) {
            saved += has(cause.group) ? ns : 0;
            unlisted -= ns;
        }
        return saved + (has(OTHER_GROUP) ? unlisted : 0);
    };
}

function tailTable(result, curves) {
    const deepest = Math.max(1, Math.floor(Math.log10(Math.max(result.count, 1))) - 1);
    const percentiles = [2, 3, 4, 5].filter(nines => nines <= deepest).slice(-3);
    // Below the cutoff some outliers are not on the page, and could not be shortened.
    const show = (ns, curve) =>
        `${ns < result.cutoff && curve !== curves[0] ? "≤ " : ""}${duration(ns)}`;
    return table("Percentiles without each cause", [
        textColumn("Latency", curve => curve.label, (label, curve) =>
            curve.box ? html("label", {}, curve.box, swatch(curve.group), label) :
                html("b", {}, label)),
        ...percentiles.map(nines =>
            numberColumn(ninesLabel(nines), curve => tailAt(curve.steps, nines), show)),
        numberColumn("max", curve => tailAt(curve.steps, Infinity), show),
    ], curves, {sortable: false});
}

export function tailSection(result) {
    const measured = {label: "as measured", steps: measuredTail(result), colour: "var(--ink)",
        width: 2.5};
    const singles = result.groups.filter(({group}) => group !== UNEXPLAINED_GROUP)
        .map(({group, label}) => ({...markOf(group), group, label: `without ${label}`, width: 2,
            steps: tailWithout(result, savedBy(1 << group)),
            box: html("input", {type: "checkbox", onchange: event => update(event.target)})}));
    let combined = [];
    const plot = tailPlot([result], () => [...singles, ...combined, measured]);
    const figures = html("div");

    function update(changedBox) {
        const ticked = singles.reduce((bits, {box, group}) => bits | box.checked << group, 0);
        combined = ticked === 0 ? [] : [{label: "without all the ticked causes", width: 3,
            steps: tailWithout(result, savedBy(ticked)), colour: "var(--ink)", dash: "3 4"}];
        fill(figures, tailTable(result, [measured, ...singles, ...combined]));
        if (changedBox)
            changedBox.focus({preventScroll: true});
        plot.redraw();
    }

    update();
    const {narrowed} = result.host;
    const title = `The tail${singles.length ? ", and what it would be without each cause" : ""}`;
    return section("tail", title,
        html("div", {class: "halves"}, plot.node, figures),
        singles.length > 0 && hint(`Each outlier${narrowed ? ` ${narrowed}` : ""} is shortened by `,
            "the time blamed on the cause. Tick several causes to remove them together."));
}
