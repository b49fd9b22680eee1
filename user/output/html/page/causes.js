// The verdict over all outliers: the figures, the causes, and what to try.
import {button, commandLine, hint, html, section, stackOf, tiles} from "./dom.js";
import {count, counted, duration, percent, share} from "./format.js";
import {UNEXPLAINED_GROUP, shareBar, swatch} from "./marks.js";
import {numberColumn, table, textColumn, wordColumn} from "./table.js";

function tally(result) {
    const {host: {narrowed}, outlierCount, excess, covered, threshold} = result;
    const all = counted(Math.max(result.count, outlierCount), result.noun);
    if (narrowed && !outlierCount)
        return `No outlier above ${duration(threshold)} ${narrowed}.`;
    if (narrowed) {
        return `${counted(outlierCount, "outlier")} above ${duration(threshold)} ${narrowed} ` +
            `lost ${duration(excess)} in ${duration(covered)}. `;
    }
    if (!outlierCount)
        return `None of ${all} took longer than ${duration(threshold)}.`;
    return `${count(outlierCount)} of ${all} took longer than ${duration(threshold)} and lost ` +
        `${duration(excess)}. `;
}

function verdict(result) {
    const {largest, excess} = result;
    return [tally(result), result.outlierCount > 0 && (largest ?
        [`The largest cause, with ${share(largest.ns, excess)}, is `,
            html("b", {}, largest.label), "."] :
        `${share(result.unexplained, excess)} of that is unexplained.`)];
}

export function summarySection(result) {
    const figures = [["min", result.min], ["median", result.p50], ["mean", result.mean],
        ["stddev", result.stddev], ["p99", result.p99], ["p99.9", result.p99_9],
        ["max", result.max]];
    return html("section", {id: "summary", "aria-label": "Summary"},
        html("p", {class: "verdict"}, verdict(result)),
        result.host.narrowed && hint("These figures cover the whole run:"),
        result.count > 0 && tiles(figures.map(([name, ns]) => [name, duration(ns)])),
        result.covered < result.to - result.from && hint(
            `${percent(result.covered, result.to - result.from)} of the time was measured: `,
            "with no CPU to spare, the loop paused while whylat worked."),
        [result.openCount > 0 && `${counted(result.openCount, result.noun)} had not ended.`,
            result.abandonedCount > 0 &&
                `${counted(result.abandonedCount, result.noun)} never reached the end.`,
            result.incompleteCount > 0 &&
                `Events were lost during ${counted(result.incompleteCount, "outlier")}.`,
        ].map(text => text && html("p", {class: "warning"}, text)));
}

function recurrence({period, bursts}) {
    return [period > 0 && `, every ${duration(period)}`,
        bursts > 0 && `, in ${counted(bursts, "burst")}`];
}

export function causeSection(result, state) {
    const list = cause => {
        state.showOnly(cause);
        document.getElementById("worst").scrollIntoView();
        document.querySelector("#listed button").focus({preventScroll: true});
    };
    const named = cause => result.byTime.length === 0 ? cause.text :
        button(cause.text, () => list(cause), {class: "link", title: "List its outliers"});
    const unexplained = result.unexplained > 0 && {count: result.unexplainedCount,
        ns: result.unexplained, worst: result.unexplainedWorst,
        cause: {text: "unexplained", group: UNEXPLAINED_GROUP}};
    return section("causes", "Where the time went", table("Causes", [
        numberColumn("Share", total => total.ns,
            (ns, total) => shareBar(ns, result.excess, total.cause.group)),
        numberColumn("Lost", total => total.ns, duration),
        numberColumn("Outliers", total => total.count),
        numberColumn("Worst", total => total.worst, duration),
        result.twoEnds && wordColumn("Where", total => total.cause.where),
        wordColumn("Kind", total => total.cause.kind),
        textColumn("Cause", total => total.cause.text, (text, total) =>
            [swatch(total.cause.group), named(total.cause), recurrence(total),
                stackOf(total.stack)]),
    ], [...result.totals, unexplained].filter(Boolean).sort((a, b) => b.ns - a.ns),
    {limit: 8, searchable: result.totals.length > 20}));
}

export function adviceSection(host) {
    return host.advice.length > 0 && section("advice", "What to try",
        html("ul", {class: "advice"}, host.advice.map(({text, command, ns}) => html("li", {},
            html("b", {}, share(ns, host.excess)),
            html("div", {}, text, command && commandLine(command))))),
        hint("The share is the part of the lost time that the change could win."));
}

export function sampleSection({samples, samplesInOutliers, samplesElsewhere}) {
    const columns = (title, key, all) => [numberColumn(title, sample => sample[key]),
        numberColumn("Share", sample => sample[key], number => percent(number, all))];
    return samples.length > 0 && section("samples", "Where the loop was", table("Samples", [
        ...columns("In outliers", "inOutliers", samplesInOutliers),
        ...columns("Elsewhere", "elsewhere", samplesElsewhere),
        textColumn("Address", sample => sample.text, text => html("code", {}, text)),
    ], samples, {searchable: true}));
}
