// Builds elements. A string only ever becomes a text node or an attribute's value.

const LETTER_PX = 6.8;

// Control and bidirectional characters are spelled out, as in the terminal.
export function printable(text) {
    return String(text).replace(/[\p{Cc}\p{Bidi_Control}]/gu, character => {
        const code = character.codePointAt(0);
        const digits = code.toString(16);
        return code < 0x100 ? `\\x${digits.padStart(2, "0")}` : `\\u${digits.padStart(4, "0")}`;
    });
}

// As much of a text as a plot has room for in `width` pixels.
export function fitted(text, width) {
    const letters = [...printable(text)];
    const room = Math.floor(width / LETTER_PX);
    if (letters.length <= room)
        return letters.join("");
    return room < 4 ? "" : `${letters.slice(0, room - 1).join("")}…`;
}

// Replaces a node's children. Lists are flattened; null, undefined, false and "" are left out.
export function fill(node, ...children) {
    const fragment = document.createDocumentFragment();
    for (const child of children.flat(Infinity)) {
        if (child || child === 0)
            fragment.append(child instanceof Node ? child : printable(child));
    }
    node.replaceChildren(fragment);
    return node;
}

function build(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function")
            node.addEventListener(name.replace(/^on/, ""), value);
        else if (value !== undefined && value !== null && value !== false)
            node.setAttribute(name, value);
    }
    return fill(node, children);
}

export function html(tag, attributes = {}, ...children) {
    return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
    return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(label, onclick, attributes = {}) {
    return html("button", {type: "button", onclick, ...attributes}, label);
}

// A row of buttons of which one is pressed, at the start the first.
export function choice(label, options, titleOf, choose) {
    const press = chosen => {
        buttons.forEach((node, i) => node.setAttribute("aria-pressed", i === chosen));
        choose(options[chosen]);
    };
    const buttons = options.map((option, i) => button(titleOf(option), () => press(i)));
    press(0);
    return html("div", {class: "choice", role: "group", "aria-label": label}, buttons);
}

export function section(id, title, ...children) {
    return html("section", {id, "aria-label": title}, html("h2", {}, title), children);
}

export function hint(...children) {
    return html("p", {class: "hint"}, children);
}

// A folded part whose content is made when it is first opened.
export function folded(summary, makeContent) {
    const node = html("details", {}, html("summary", {}, summary));
    node.addEventListener("toggle", () => node.append(makeContent()), {once: true});
    return node;
}

export function tiles(figures) {
    return html("dl", {class: "tiles"}, figures.map(([name, value]) =>
        html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

export function commandLine(command) {
    const code = html("code", {}, command);
    const copy = button("Copy", async () => {
        getSelection().selectAllChildren(code);
        try {
            await navigator.clipboard.writeText(command);
            fill(copy, "Copied");
        } catch (refusal) {
            fill(copy, "Selected");
        }
    });
    return html("div", {class: "command"}, code, copy);
}

// Frames come outermost first, joined by ";".
export function stackOf(stack) {
    return stack && folded("stack", () => html("ol", {class: "stack"},
        stack.split(";").reverse().map(frame => html("li", {}, frame))));
}

// Calls draw(width) whenever the node gets a new width, and when the returned function asks.
export function drawWhenSized(node, draw) {
    let width = 0;
    let pending = false;
    const redraw = () => {
        if (pending)
            return;
        pending = true;
        requestAnimationFrame(() => {
            pending = false;
            if (width && node.isConnected)
                draw(width);
        });
    };
    new ResizeObserver(() => {
        if (node.clientWidth !== width) {
            width = node.clientWidth;
            redraw();
        }
    }).observe(node);
    return redraw;
}
