// Several hosts or results side by side, and the choice of one.
import {measuredTail} from "./distribution.js";
import {button, hint, html, section} from "./dom.js";
import {duration, percent, share} from "./format.js";
import {bar} from "./marks.js";
import {numberColumn, table, textColumn} from "./table.js";
import {tailPlot} from "./tail.js";

// As in explain/compare/ranking.c.
const SLOW_MEDIAN_FACTOR = 2;

function lostPart({result}) {
    return result && result.covered ? (result.excess + result.steady) / result.covered : 0;
}

// A path that is always slow has no outliers. It loses what its median exceeds the best one by.
function findSlowMedians(results) {
    const best = new Map();
    for (const {test, p50} of results)
        best.set(test, Math.min(p50, best.get(test) ?? p50));
    for (const result of results) {
        const least = best.get(result.test);
        const isSlow = result.test && result.p50 > SLOW_MEDIAN_FACTOR * least;
        result.steady = isSlow ? (result.p50 - least) * result.count : 0;
    }
}

function topCause({result}) {
    if (result && result.steady > result.excess)
        return "slow all the time";
    if (!result || !result.excess)
        return "";
    const top = result.largest;
    return top ? `${top.kind}: ${top.label}, ${share(top.ns, result.excess)}` :
        `unexplained, ${share(result.unexplained, result.excess)}`;
}

// A view is {host, result}, with no result for count and profile.
export function viewsOf(hosts) {
    const views = hosts.flatMap(host =>
        host.results.length ? host.results.map(result => ({host, result})) : [{host}]);
    findSlowMedians(hosts.flatMap(host => host.results));
    const namesDiffer = new Set(hosts.map(host => host.name)).size === hosts.length;
    views.forEach((view, number) => {
        const {host, result} = view;
        view.number = number;
        view.title = [hosts.length > 1 && host.name, !namesDiffer && host.label,
            host.results.length > 1 && result.title].filter(Boolean).join(", ");
    });
    return hosts.length > 1 ? views.sort((a, b) => lostPart(b) - lostPart(a)) : views;
}

export function overviewSection(views, shown, choose) {
    const severalHosts = views.some(view => view.host !== shown.host);
    const measured = views.filter(({result}) => result && result.count > 0);
    const most = views.reduce((largest, view) => Math.max(largest, lostPart(view)), 0);
    const figure = (title, key, show = duration) => measured.length > 0 && numberColumn(title,
        ({result}) => result ? result[key] : 0, (value, {result}) => result && show(value));
    const curveOf = view => ({steps: measuredTail(view.result), width: view === shown ? 2.5 : 1,
        colour: view === shown ? "var(--group-0)" : "var(--line)"});
    const curves = [...measured.filter(view => view !== shown),
        ...measured.filter(view => view === shown)].map(curveOf);
    const {narrowed} = shown.host;
    const heading = severalHosts ? "Hosts, the noisiest first" : "Results";
    return section("overview", narrowed ? `${heading}, by outliers ${narrowed} only` : heading,
        table("Overview", [
            textColumn(severalHosts ? "Host" : "Result", view => view.title, (title, view) =>
                button(title || "unnamed", () => choose(view),
                    {class: "link", "aria-current": view === shown && "true"})),
            measured.length > 0 && numberColumn("Share of time lost", lostPart, (part, {result}) =>
                result && html("span", {class: "share"}, percent(part, 1), bar(part, most))),
            figure("Median", "p50"), figure("p99", "p99"), figure("p99.9", "p99_9"),
            figure("Max", "max"),
            measured.length > 0 && textColumn("Largest cause", topCause),
            measured.length < views.length && textColumn("Command", ({host}) => host.facts.command),
        ], views, {limit: Math.max(12, views.indexOf(shown) + 1), searchable: true}),
        narrowed && hint("The latency figures cover the whole of each run."),
        measured.length > 1 && [tailPlot(measured.map(({result}) => result), () => curves).node,
            hint(`Latency by percentile. The thick line is ${shown.title}, shown below.`)]);
}
