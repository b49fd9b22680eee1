// Every outlier by its time and latency.
import {drawWhenSized, fill, fitted, hint, html, section, svg} from "./dom.js";
import {paintDots} from "./dots.js";
import {count, counted, duration} from "./format.js";
import {swatch} from "./marks.js";
import {causeLabel} from "./model.js";
import {firstWhere, gridOf, latencyScale, timeScale} from "./scales.js";
import {NOT_SHOWN} from "./state.js";
import {showTooltips} from "./tooltip.js";
import {onlyNotice} from "./worst.js";
import {Zoom} from "./zoom.js";

const SCATTER = {height: 290, left: 64, right: 28, top: 10, bottom: 24, reach: 12};

class Scatter {
    constructor(result, state) {
        const size = result.byTime.length;
        const last = result.byTime[size - 1];
        const end = Math.max(result.to, last ? last.start : 0);
        Object.assign(this, {result, state});
        this.y = latencyScale(result.min, Math.max(result.max, result.byDuration[0].duration),
            SCATTER.height - SCATTER.bottom, SCATTER.top);
        this.starts = new Float64Array(size);
        this.heights = new Float32Array(size);
        this.groups = new Uint8Array(size);
        result.byTime.forEach((outlier, i) => {
            this.starts[i] = outlier.start;
            this.heights[i] = this.y.at(outlier.duration);
            this.groups[i] = outlier.group;
        });
        this.dots = {count: 0, x: new Float32Array(size), y: new Float32Array(size),
            group: new Uint8Array(size), index: new Uint32Array(size)};
        this.axes = svg("svg", {height: SCATTER.height});
        this.canvas = html("canvas");
        this.cursor = svg("svg", {height: SCATTER.height, class: "over"});
        this.status = html("span", {class: "hint", id: "in-view"});
        this.node = html("div", {class: "plot", id: "scatter", tabindex: 0, role: "application",
            "aria-label": "Outliers over time", "aria-describedby": "scatter-help"},
        this.axes, this.canvas, this.cursor);
        this.redraw = drawWhenSized(this.node, width => this.draw(width));
        this.zoom = new Zoom(Math.min(result.from, this.starts[0]), end, SCATTER, this.redraw);
    }

    placeDots(x) {
        const {dots, starts, groups, zoom} = this;
        const end = firstWhere(starts, start => start > zoom.to);
        const perNs = (x.end - x.start) / zoom.width;
        let placed = 0;
        for (let i = firstWhere(starts, start => start >= zoom.from); i < end; i++) {
            if (groups[i] === NOT_SHOWN)
                continue;
            dots.x[placed] = x.start + (starts[i] - zoom.from) * perNs;
            dots.y[placed] = this.heights[i];
            dots.group[placed] = groups[i];
            dots.index[placed++] = i;
        }
        dots.count = placed;
    }

    usualBand(x) {
        const {result, y} = this;
        const usual = result.count - result.outlierCount;
        const upTo = `up to ${duration(result.threshold)}`;
        const median = `median ${duration(result.p50)}`;
        const label = [!result.host.narrowed && `${counted(usual, result.noun)} ${upTo}, ${median}`,
            `${upTo}, ${median}`, upTo]
            .find(text => text && fitted(text, x.end - x.start) === text);
        const top = y.at(result.threshold);
        const line = (ns, name) => svg("line", {class: name, x1: x.start, x2: x.end, y1: y.at(ns),
            y2: y.at(ns)});
        return usual > 0 && result.threshold <= result.max && [
            svg("rect", {class: "usual", x: x.start, width: x.end - x.start, y: top,
                height: Math.max(0, y.at(result.min) - top)}),
            line(result.p50, "median"), line(result.threshold, "threshold"),
            svg("text", {class: "tick end halo", x: x.end - 6, y: top + 14}, label)];
    }

    draw(width) {
        const {zoom, y, state: {selected}} = this;
        const x = timeScale(zoom.from, zoom.to, SCATTER.left, width - SCATTER.right);
        this.placeDots(x);
        paintDots(this.canvas, width, SCATTER.height, this.dots);
        fill(this.axes, gridOf(x, y), this.usualBand(x));
        fill(this.cursor, selected && zoom.holds(selected.start) &&
            svg("circle", {class: "cursor", cx: x.at(selected.start), cy: y.at(selected.duration),
                r: 9}));
        fill(this.status, `${counted(this.dots.count, "outlier")} in view`);
    }

    outlierAt({clientX, clientY}) {
        const {dots} = this;
        const box = this.node.getBoundingClientRect();
        const [x, y] = [clientX - box.left, clientY - box.top];
        let nearest = null;
        let least = SCATTER.reach;
        for (let i = firstWhere(dots.x.subarray(0, dots.count), at => at >= x - least);
            i < dots.count && dots.x[i] <= x + least; i++) {
            const distance = Math.hypot(dots.x[i] - x, dots.y[i] - y);
            if (distance < least)
                [nearest, least] = [this.result.byTime[dots.index[i]], distance];
        }
        return nearest;
    }

    // Selects the next outlier of a list that is not hidden; from its end if `from` is null.
    step(list, direction, from = this.state.selected) {
        let i = from ? list.indexOf(from) + direction : direction > 0 ? 0 : list.length - 1;
        while (list[i] && this.state.groupOf(list[i]) === NOT_SHOWN)
            i += direction;
        if (list[i])
            this.state.select(list[i]);
    }

    listen() {
        const {byTime, byDuration} = this.result;
        this.zoom.control(this.node, {
            ArrowLeft: () => this.step(byTime, -1),
            ArrowRight: () => this.step(byTime, 1),
            ArrowUp: () => this.step(byDuration, -1),
            ArrowDown: () => this.step(byDuration, 1),
            Home: () => this.step(byDuration, 1, null),
        }, event => this.outlierAt(event) && this.state.select(this.outlierAt(event)));
        showTooltips(this.node, event => {
            const outlier = this.outlierAt(event);
            return outlier && [
                html("b", {}, `#${count(outlier.iteration)}: ${duration(outlier.duration)}`),
                [swatch(outlier.group), outlier.top ? causeLabel(outlier.top) : "unexplained"]];
        });
        this.state.onSelect(outlier => this.zoom.reveal(outlier.start));
        this.state.onFilter(() => {
            byTime.forEach((outlier, i) => {
                this.groups[i] = this.state.groupOf(outlier);
            });
            this.redraw();
        });
        matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.redraw);
    }
}

function legend(result, state) {
    return html("div", {class: "legend", role: "group", "aria-label": "Causes shown"},
        result.groups.map(({group, label}) => html("label", {},
            html("input", {type: "checkbox", checked: "",
                onchange: event => state.hide(group, !event.target.checked)}),
            swatch(group), html("span", {}, label))));
}

export function scatterSection(result, state) {
    const scatter = new Scatter(result, state);
    const only = html("div");
    scatter.listen();
    state.onFilter(() => fill(only, state.only && "Only outliers", onlyNotice(state)));
    return section("over-time", "Latency over time",
        html("div", {class: "tools"}, scatter.status, scatter.zoom.buttons()),
        only, scatter.node, legend(result, state),
        result.byTime.length < result.outlierCount && hint(
            `The page holds ${count(result.byTime.length)} of the ${count(result.outlierCount)} `,
            result.cutoff ? `outliers: all above ${duration(result.cutoff)}.` :
                "outliers. The others left no record of their time."),
        html("p", {class: "hint keys", id: "scatter-help"},
            "Click a spike to explain it, drag to zoom. Keys: ← → by time, ↑ ↓ by size, " +
            "Home the worst, + − 0 zoom, Shift+← → pan."));
}
