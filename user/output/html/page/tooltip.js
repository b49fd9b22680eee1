// The one box that follows the pointer.
import {fill, html} from "./dom.js";

const tooltip = html("div", {class: "tooltip", role: "tooltip"});

// `describe` gives the lines for a pointer event, or nothing.
export function showTooltips(node, describe) {
    node.addEventListener("pointermove", event => {
        const lines = !event.buttons && describe(event);
        node.classList.toggle("pointing", Boolean(lines));
        if (!lines) {
            tooltip.remove();
            return;
        }
        document.body.append(fill(tooltip, lines.map(line => line && html("div", {}, line))));
        const room = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
        tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, room))}px`;
        tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight)}px`;
    });
    node.addEventListener("pointerleave", () => tooltip.remove());
}
