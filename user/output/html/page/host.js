// What was measured, on what, and what the measurement could not see.
import {folded, html, section} from "./dom.js";
import {count, duration} from "./format.js";
import {table, textColumn} from "./table.js";

export function hostHeader(host, title) {
    const {command, kernel, date} = host.facts;
    const headline = host.facts.headline || host.profile && host.profile.target;
    return html("header", {},
        html("h1", {}, html("span", {class: "brand"}, `whylat ${command || ""}`), " ",
            title || host.name),
        headline && html("p", {class: "headline"}, headline),
        html("p", {class: "hint"}, [kernel && `Linux ${kernel}`,
            date && date.replace("T", " ").replace("Z", " UTC"), host.label]
            .filter(Boolean).join(" · ")));
}

function twoSided(host) {
    return Object.keys(host.sides[1]).length > 0;
}

function placed(host, side, text) {
    return twoSided(host) ? `${host.sideNames[side]}: ${text}` : text;
}

export function hostWarnings(host) {
    return [host.losses && `Figures may be low: ${host.losses}.`,
        ...host.sides.map(({untraced}, side) =>
            untraced && placed(host, side, `not traced: ${untraced}`))]
        .filter(Boolean).map(text => html("p", {class: "warning"}, text));
}

function factTable(host) {
    const sides = twoSided(host) ? host.sides : [host.facts];
    const keys = [...new Set(sides.flatMap(Object.keys))].sort();
    const values = sides.map(facts => new Map(Object.entries(facts)));
    return table("Settings", [textColumn("Setting", key => key),
        ...values.map((facts, side) =>
            textColumn(twoSided(host) ? host.sideNames[side] : "Value", key => facts.get(key))),
    ], keys, {limit: 200});
}

export function measurementSection(host) {
    const grown = host.counters.filter(counter => counter.increase > 0);
    const still = new Set(host.counters.map(counter => counter.name));
    grown.forEach(counter => still.delete(counter.name));
    const sawKernel = host.results.length === 0 || host.sides.some(facts => facts.traced);
    const lines = [
        !host.losses && (sawKernel ? "No events were lost." : "No kernel events."),
        ...host.sides.map(({missing}, side) =>
            missing && (side === 0 || missing !== host.facts.missing) &&
            placed(host, side, `this kernel cannot show ${missing}`)),
        ...host.notes.map(note => note.side ? placed(host, note.side, note.text) : note.text),
        ...grown.map(({side, name, increase, isTime}) =>
            placed(host, side, `${name} grew by ${(isTime ? duration : count)(increase)}`)),
        still.size > 0 && `Unchanged: ${[...still].join(", ")}`];
    return section("measurement", "About this measurement",
        html("ul", {}, lines.map(line => line && html("li", {}, line))),
        folded("Settings and host facts", () => factTable(host)));
}
