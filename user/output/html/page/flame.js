// A profile's call stacks as a flame graph, with the callers on top.
import {button, drawWhenSized, fill, fitted, html, svg} from "./dom.js";
import {percent} from "./format.js";
import {showTooltips} from "./tooltip.js";

const FLAME_ROW = 19;
const NARROWEST_FRAME_PX = 4;

function callTree(stacks) {
    const frameOf = (name, parent) => ({name, parent, weight: 0, byName: new Map(), callees: []});
    const root = frameOf("all", null);
    const frames = [root];
    for (const {comm, frames: names, weight} of stacks) {
        let frame = root;
        root.weight += weight;
        for (const name of [comm, ...names]) {
            if (!frame.byName.has(name)) {
                frames.push(frameOf(name, frame));
                frame.byName.set(name, frames[frames.length - 1]);
            }
            frame = frame.byName.get(name);
            frame.weight += weight;
        }
    }
    for (const frame of frames)
        frame.callees = [...frame.byName.values()].sort((a, b) => b.weight - a.weight);
    return root;
}

// The focus and its callers take the whole width.
function flameBoxes(focus, width) {
    const boxes = [];
    for (let frame = focus; frame; frame = frame.parent)
        boxes.unshift({frame, left: 0, width});
    boxes.forEach((box, depth) => Object.assign(box, {depth}));
    for (let i = boxes.length - 1; i < boxes.length; i++) {
        let {left} = boxes[i];
        for (const frame of boxes[i].frame.callees) {
            const box = {frame, left, width: width * frame.weight / focus.weight};
            if (box.width >= NARROWEST_FRAME_PX)
                boxes.push({...box, depth: boxes[i].depth + 1});
            left += box.width;
        }
    }
    return boxes;
}

function frameShape({frame, left, width, depth}, isCurrent) {
    const node = svg("g", {class: `span frame${isCurrent ? " current" : ""}`},
        svg("rect", {x: left, y: depth * FLAME_ROW + 2, width, height: FLAME_ROW}),
        svg("text", {x: left + 4, y: depth * FLAME_ROW + 16}, fitted(frame.name, width - 6)));
    node.frame = frame;
    return node;
}

export function flameGraph(stacks) {
    const root = callTree(stacks);
    const picture = svg("svg");
    const readout = html("p", {class: "hint", id: "current-frame", "aria-live": "polite"});
    const describe = frame => `${frame.name}: ${percent(frame.weight, root.weight)}`;
    const view = {focus: root, current: root};
    const move = (current, focus = view.focus) => {
        Object.assign(view, {current: current || view.current, focus});
        // Stepping out of the focus widens it.
        if (view.current === focus.parent || view.current.parent === focus.parent)
            view.focus = view.current;
        fill(readout, describe(view.current));
        redraw();
    };
    const sibling = step => view.current.parent &&
        view.current.parent.callees[view.current.parent.callees.indexOf(view.current) + step];
    const keys = {ArrowUp: () => move(view.current.parent), ArrowLeft: () => move(sibling(-1)),
        ArrowDown: () => move(view.current.callees[0]), ArrowRight: () => move(sibling(1)),
        Enter: () => move(view.current, view.current), Escape: () => move(root, root)};
    const node = html("div", {class: "plot", id: "flame", tabindex: 0, role: "application",
        "aria-label": "Flame graph. Arrow keys move between frames, Enter zooms to one.",
        onclick: ({target: {parentNode: {frame}}}) => frame && move(frame, frame),
        onkeydown: event => {
            if (keys[event.key]) {
                event.preventDefault();
                keys[event.key]();
            }
        }}, picture);
    const redraw = drawWhenSized(node, width => {
        const boxes = flameBoxes(view.focus, width);
        picture.setAttribute("height", (boxes[boxes.length - 1].depth + 1) * FLAME_ROW + 4);
        fill(picture, boxes.map(box => frameShape(box, box.frame === view.current)));
    });
    showTooltips(node, ({target: {parentNode: {frame}}}) => frame && [describe(frame)]);
    move(root);
    return [html("div", {class: "tools"}, button("Reset", keys.Escape)), node, readout,
        html("p", {class: "hint keys"}, "Click a frame to zoom. Keys: arrows move, Enter zooms.")];
}
