// The selected outlier: where its excess went, and its timeline.
import {button, commandLine, fill, hint, html, section, stackOf} from "./dom.js";
import {count, duration, offset} from "./format.js";
import {OTHER_GROUP, UNEXPLAINED_GROUP, shareBar, swatch} from "./marks.js";
import {causeLabel, remarksOn} from "./model.js";
import {numberColumn, table, textColumn, wordColumn} from "./table.js";
import {timelineView} from "./timeline.js";

function partsOf(outlier) {
    const unlisted = outlier.parts.reduce((left, {ns}) => left - ns,
        outlier.excess - outlier.unexplained);
    const rest = (text, group, ns) => ns > 0 && {cause: {text, group}, ns};
    return [...outlier.parts, rest("smaller causes", OTHER_GROUP, unlisted),
        rest("unexplained", UNEXPLAINED_GROUP, outlier.unexplained)].filter(Boolean);
}

function partTable(result, outlier) {
    const ifKnown = show => value => value === undefined ? "" : show(value);
    const where = ({cause, cpu}) =>
        [cause.where, cpu !== undefined && cause.kind !== "fabric" && `cpu ${cpu}`]
            .filter(Boolean).join(" ");
    return table("Causes of this outlier", [
        numberColumn("Share", part => part.ns,
            (ns, part) => shareBar(ns, outlier.excess, part.cause.group)),
        numberColumn("Time", part => part.ns, duration),
        outlier.timeline && numberColumn("Traced", part => part.traced, ifKnown(duration)),
        outlier.timeline && numberColumn("From", part => part.at, ifKnown(offset)),
        (result.twoEnds || outlier.timeline) && wordColumn("Where", where),
        wordColumn("Kind", part => part.cause.kind),
        textColumn("Cause", part => part.text || part.cause.text, (text, part) =>
            [swatch(part.cause.group), text, part.address && ` at ${part.address}`,
                stackOf(part.stack)]),
    ], partsOf(outlier), {limit: 8});
}

function shellWord(text) {
    return /^[\w./][\w@%+=:,./-]*$/.test(text) ? text : "FILE";
}

function withoutTimeline(result, outlier, state) {
    const distance = other => Math.abs(other.duration - outlier.duration);
    const alike = result.byDuration.filter(other => other.timeline && other.top === outlier.top)
        .sort((a, b) => distance(a) - distance(b))[0];
    return [hint("This outlier's timeline is not in the page. A recording has it:"),
        commandLine(`whylat report ${shellWord(result.host.label || "")} ` +
            `--outlier ${outlier.iteration}`),
        alike && html("p", {}, button(
            `Show the timeline of a like one (${duration(alike.duration)})`, () => {
                state.select(alike);
                document.getElementById("timeline").focus();
            }))];
}

function outlierHeadline(result, outlier) {
    const times = outlier.duration / Math.max(result.p50, 1);
    return [html("b", {}, `#${count(outlier.iteration)} took ${duration(outlier.duration)}`),
        outlier.state > 0 && html("span", {class: "warning"}, ` (${remarksOn(outlier)[0]})`),
        outlier.label && `, for ${outlier.label}`,
        !result.interruptions && `, ${times < 10 ? times.toFixed(1) : count(times)} × the median`,
        outlier.thread > 0 && `, in thread ${outlier.thread}`,
        `, ${duration(outlier.start)} into the run: `,
        outlier.top ? causeLabel(outlier.top, outlier.parts[0].text) : "mostly unexplained",
        ".", outlier.incomplete && html("span", {class: "warning"},
            " Events were lost during it, so causes may be missing.")];
}

export function outlierSection(result, state) {
    const headline = html("p", {id: "outlier-headline", "aria-live": "polite"});
    const body = html("div");
    state.onSelect(outlier => {
        fill(headline, outlierHeadline(result, outlier));
        const view = outlier.timeline ? timelineView : withoutTimeline;
        fill(body, view(result, outlier, state), partTable(result, outlier));
    });
    return section("outlier", "One outlier", headline, body);
}
