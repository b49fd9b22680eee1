// A group of causes has a colour (style.css), a shape and a dash: none relies on colour alone.
import {html, svg} from "./dom.js";
import {share} from "./format.js";

const polygon = (...corners) => `M${corners.join(" ")}Z`;
const circle = radius =>
    `M${-radius} 0a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ` +
    `${-2 * radius} 0Z`;

// Paths within ±5, filled even-odd.
const MARKS = [
    {path: circle(3.8), dash: "none"},
    {path: polygon(0, -4.8, 4.8, 3.8, -4.8, 3.8), dash: "7 3"},
    {path: polygon(-3.4, -3.4, 3.4, -3.4, 3.4, 3.4, -3.4, 3.4), dash: "2 3"},
    {path: polygon(0, -5, 5, 0, 0, 5, -5, 0), dash: "9 3 2 3"},
    {path: polygon(0, 4.8, 4.8, -3.8, -4.8, -3.8), dash: "12 4"},
    {path: "M-1.4-5h2.8v3.6H5v2.8H1.4V5h-2.8V1.4H-5v-2.8h3.6Z", dash: "4 4"},
    {path: polygon(-4.5, -1.6, 4.5, -1.6, 4.5, 1.6, -4.5, 1.6), dash: "1 3"},
    {path: circle(4) + circle(2.3), dash: "1 5"},
];

// The largest causes come first, one to a group.
export const OTHER_GROUP = 6;
export const UNEXPLAINED_GROUP = 7;

export function markOf(group) {
    return {...MARKS[group], colour: `var(--group-${group})`};
}

export function swatch(group) {
    const {path, colour} = markOf(group);
    return svg("svg", {class: "swatch", viewBox: "-6 -6 12 12", "aria-hidden": "true"},
        svg("path", {d: path, fill: colour, "fill-rule": "evenodd"}));
}

export function bar(part, whole, colour = "var(--group-0)") {
    const width = whole ? Math.min(100, 100 * part / whole) : 0;
    return html("span", {class: "bar"},
        html("span", {style: `width: ${width}%; background: ${colour}`}));
}

export function shareBar(part, whole, group) {
    return html("span", {class: "share"}, html("span", {}, share(part, whole)),
        bar(part, whole, markOf(group).colour));
}

const sprites = new Map();

// The pixels that a group's mark covers, as [dx, dy, alpha], and its colour as [r, g, b].
export function spriteOf(group, scale) {
    const colour = getComputedStyle(document.body).getPropertyValue(`--group-${group}`);
    const key = `${group} ${scale} ${colour}`;
    if (!sprites.has(key))
        sprites.set(key, rasterize(MARKS[group].path, colour, scale));
    return sprites.get(key);
}

function rasterize(path, colour, scale) {
    const radius = Math.ceil(5 * scale);
    const size = 2 * radius + 1;
    const pen = html("canvas", {width: size, height: size})
        .getContext("2d", {willReadFrequently: true});
    pen.fillStyle = colour;
    const rgb = pen.fillStyle.match(/\w\w/g).map(digits => parseInt(digits, 16));
    pen.setTransform(scale, 0, 0, scale, size / 2, size / 2);
    pen.fill(new Path2D(path), "evenodd");
    const {data} = pen.getImageData(0, 0, size, size);
    const pixels = Array.from({length: size * size}, (unused, i) =>
        [i % size - radius, Math.floor(i / size) - radius, data[4 * i + 3]]);
    return {rgb, pixels: pixels.filter(([, , alpha]) => alpha > 16)};
}
