// Two runs side by side, from what output/html/comparison_html.c wrote.
import {measuredTail} from "./distribution.js";
import {hint, html, section} from "./dom.js";
import {bytes, count, counted} from "./format.js";
import {numberColumn, table, textColumn, wordColumn} from "./table.js";
import {tailPlot} from "./tail.js";

const RUN_LOOKS = [{title: "Before", colour: "var(--group-1)", dash: "7 3"},
    {title: "After", colour: "var(--group-0)", dash: "none"}];

// Each run's value as a mark on its range, from 0 to `most`.
function rangeBars({runs}, most) {
    const at = value => Math.min(100, 100 * value / (most || 1));
    return html("span", {class: "ranges", "aria-hidden": "true"}, runs.map((run, which) =>
        html("span", {style: `color: ${RUN_LOOKS[which].colour}`},
            html("i", {style: `left: ${at(run.low)}%; right: ${100 - at(run.high)}%`}),
            html("b", {style: `left: ${at(run.value)}%`}))));
}

function comparedTable(label, title, rows, sharesScale) {
    const reach = ({runs}) => Math.max(...runs.map(({value, high}) => Math.min(high, 2 * value)));
    const most = rows.reduce((largest, row) => Math.max(largest, reach(row)), 0);
    const growth = ({runs: [before, after]}) => after.value - before.value;
    return table(label, [
        textColumn(title, row => row.label || row.kind),
        rows.some(row => row.kind) && wordColumn("Kind", row => row.kind),
        rows.some(row => row.side === "remote") && wordColumn("Where", row => row.side),
        ...RUN_LOOKS.map((look, which) => numberColumn(look.title, row => row.runs[which].value,
            (value, row) => row.runs[which].text.replace(/ us$/, " µs"))),
        numberColumn("Change", growth, (value, row) => row.change),
        {...wordColumn("Verdict", row => row.verdict),
            show: verdict => html("span", {class: `is-${verdict}`}, verdict)},
        {...numberColumn("Range", row => Math.abs(growth(row))),
            show: (value, row) => rangeBars(row, sharesScale ? most : reach(row))},
    ], rows, {limit: Math.max(8, rows.filter(row => row.verdict !== "noise").length),
        searchable: true});
}

function runLegend(files) {
    return html("div", {class: "legend"}, RUN_LOOKS.map(({title, colour, dash}, which) =>
        html("span", {}, html("span", {class: "line",
            style: `border-top: 3px ${dash === "none" ? "solid" : "dashed"} ${colour}`}),
        `${title}: ${files[which]}`)));
}

function comparedSections(result, number, {files, results}) {
    const name = result.name || (results.length > 1 ? bytes(result.bytes) : "");
    const titled = title => name ? `${name}: ${title}` : title[0].toUpperCase() + title.slice(1);
    const [before, after] = result.runs;
    const curves = () => result.runs.map((run, which) =>
        ({...RUN_LOOKS[which], steps: measuredTail(run), width: 2.5}));
    const changedFirst = [...result.causes.filter(row => row.verdict !== "noise"),
        ...result.causes.filter(row => row.verdict === "noise")];
    return [section(`figures-${number}`, titled("figures"),
        comparedTable("Figures", "Figure", result.figures, false),
        before.histogram && tailPlot(result.runs, curves).node, runLegend(files),
        result.counted &&
            hint(`${count(before.count)} ${result.counted} before, ${count(after.count)} after.`)),
    result.causes.length > 0 && section(`causes-${number}`, titled(result.causesTitle),
        comparedTable("Causes", "Cause", changedFirst, true))];
}

export function diffSections(diff) {
    const {files, headline, notes, repeats, results, setup} = diff;
    return [html("header", {}, html("h1", {}, html("span", {class: "brand"}, "whylat diff"), " ",
        files.join(" → "))),
    html("section", {id: "summary", "aria-label": "Summary"},
        html("p", {class: "verdict"}, headline),
        notes.map(note => html("p", {class: "warning"}, note)),
        hint("A range shows where another run of the same set-up could fall. ",
            repeats ? `It includes ${counted(repeats, "further run")}.` :
                "--also-before and --also-after add repeats to it.")),
    results.map((result, number) => comparedSections(result, number, diff)),
    setup.length > 0 && section("setup", "What differs in the set-up", table("Set-up", [
        textColumn("Setting", ({key}) => key), wordColumn("Where", ({side}) => side),
        textColumn("Before and after", ({values}) => values.join(" → ")),
    ], setup, {limit: 50}))];
}
