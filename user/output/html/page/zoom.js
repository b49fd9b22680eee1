// A window on a stretch of time, moved by mouse, keys or buttons.
import {button, html} from "./dom.js";
import {clamp} from "./scales.js";

const NARROWEST_NS = 20;
const LEAST_DRAG_PX = 5;

export class Zoom {
    // `margins` are the pixels left and right of the plot inside the node that it controls.
    constructor(from, to, margins, changed) {
        this.whole = {from, to: Math.max(to, from + NARROWEST_NS)};
        Object.assign(this, this.whole, {margins, changed});
    }

    get width() {
        return this.to - this.from;
    }

    holds(time) {
        return time >= this.from && time <= this.to;
    }

    show(from, width) {
        const shown = clamp(width, NARROWEST_NS, this.whole.to - this.whole.from);
        this.from = clamp(from, this.whole.from, this.whole.to - shown);
        this.to = this.from + shown;
        this.changed();
    }

    reset() {
        this.show(this.whole.from, Infinity);
    }

    // Keeps `anchor` where it is; without one, the point of interest if that is in view.
    scale(factor, anchor = this.interest) {
        const fixed = this.holds(anchor) ? anchor : this.from + this.width / 2;
        const width = Math.max(this.width * factor, NARROWEST_NS);
        this.show(fixed - (fixed - this.from) * width / this.width, width);
    }

    pan(widths) {
        this.show(this.from + widths * this.width, this.width);
    }

    reveal(time) {
        this.interest = time;
        this.show(this.holds(time) ? this.from : time - this.width / 2, this.width);
    }

    buttons() {
        return html("span", {class: "zoom"},
            button("+", () => this.scale(0.5), {"aria-label": "Zoom in"}),
            button("−", () => this.scale(2), {"aria-label": "Zoom out"}),
            button("Reset", () => this.reset(), {"aria-label": "Reset the zoom"}));
    }

    // `keys` maps more key names to actions; `click` gets a press that was no drag.
    control(node, keys, click) {
        const actions = {"+": () => this.scale(0.5), "=": () => this.scale(0.5),
            "-": () => this.scale(2), "0": () => this.reset(), Escape: () => this.reset(), ...keys};
        const shifted = {ArrowLeft: () => this.pan(-0.25), ArrowRight: () => this.pan(0.25)};
        node.addEventListener("keydown", event => {
            const action = event.shiftKey && shifted[event.key] || actions[event.key];
            if (action && !event.ctrlKey && !event.metaKey && !event.altKey) {
                event.preventDefault();
                action();
            }
        });
        node.addEventListener("wheel", event => {
            if (event.ctrlKey || event.metaKey)
                this.scale(Math.exp(clamp(event.deltaY, -50, 50) / 100), this.timeAt(node, event));
            else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
                this.pan(event.deltaX / node.clientWidth);
            else
                return;
            event.preventDefault();
        }, {passive: false});
        node.addEventListener("dblclick", () => this.reset());
        this.zoomOnDrag(node, click);
    }

    timeAt(node, {clientX}) {
        const {left, right} = this.margins;
        const box = node.getBoundingClientRect();
        const part = (clientX - box.left - left) / (box.width - left - right);
        return this.from + clamp(part, 0, 1) * this.width;
    }

    zoomOnDrag(node, click) {
        const band = html("div", {class: "band"});
        let press = null;
        const dragged = event => Math.abs(event.clientX - press.clientX) >= LEAST_DRAG_PX;
        const release = () => {
            press = null;
            band.remove();
        };
        node.addEventListener("pointerdown", event => {
            press = event.button === 0 ? event : null;
        });
        node.addEventListener("pointermove", event => {
            if (!press || !dragged(event))
                return;
            node.setPointerCapture(event.pointerId);
            const left = Math.min(press.clientX, event.clientX) - node.getBoundingClientRect().left;
            band.style.left = `${left}px`;
            band.style.width = `${Math.abs(event.clientX - press.clientX)}px`;
            node.append(band);
        });
        node.addEventListener("pointerup", event => {
            if (press && dragged(event)) {
                const ends = [this.timeAt(node, press), this.timeAt(node, event)];
                this.show(Math.min(...ends), Math.abs(ends[1] - ends[0]));
            } else if (press) {
                click(event);
            }
            release();
        });
        node.addEventListener("pointercancel", release);
    }
}
