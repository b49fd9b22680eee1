// A table that sorts by any column, and shows long lists a part at a time.
import {button, fill, html} from "./dom.js";
import {count} from "./format.js";

const MORE_ROWS = 200;

// `value` gives what a column sorts by, and `show` what it displays, from the value and the row.
export function numberColumn(title, value, show = count) {
    return {title, value, show, numeric: true, look: "number"};
}

export function textColumn(title, value, show = text => text) {
    return {title, value, show, numeric: false, look: "text"};
}

// Short text, which takes no more room than it needs.
export function wordColumn(title, value) {
    return {...textColumn(title, value), look: "word"};
}

function comparison({value, numeric}, descending) {
    const ascending = numeric ? (a, b) => value(a) - value(b) :
        (a, b) => String(value(a) || "").localeCompare(value(b) || "", "en", {numeric: true});
    return descending ? (a, b) => ascending(b, a) : ascending;
}

function filterBox(label, changed) {
    return html("input", {type: "search", placeholder: "Filter", "aria-label": `Filter ${label}`,
        oninput: event => changed(event.target.value.toLowerCase())});
}

export function table(label, wanted, allRows, {limit = 15, searchable = false} = {}) {
    const columns = wanted.filter(Boolean);
    const body = html("tbody");
    const foot = html("div", {class: "more"});
    const state = {rows: allRows.slice(), shown: limit, word: ""};
    const matches = row => columns.some(({numeric, value}) =>
        !numeric && String(value(row) || "").toLowerCase().includes(state.word));

    function draw() {
        const rows = state.word ? state.rows.filter(matches) : state.rows;
        const left = rows.length - state.shown;
        fill(body, rows.slice(0, state.shown).map(row => html("tr", {}, columns.map(column =>
            html("td", {class: column.look}, column.show(column.value(row), row))))));
        fill(foot, left > 0 && button(`Show more (${count(left)} left)`, () => {
            state.shown += MORE_ROWS;
            draw();
            (foot.firstChild || body.lastChild).focus({preventScroll: true});
        }));
        if (body.lastChild)
            body.lastChild.tabIndex = -1;
    }

    function sortBy(column, header) {
        const order = header.getAttribute("aria-sort");
        const descending = order ? order === "ascending" : column.numeric;
        for (const other of header.parentNode.children)
            other.removeAttribute("aria-sort");
        header.setAttribute("aria-sort", descending ? "descending" : "ascending");
        state.rows.sort(comparison(column, descending));
        draw();
    }

    const headers = columns.map(column => {
        const header = html("th", {scope: "col", class: column.look});
        return fill(header,
            allRows.length > 2 ? button(column.title, () => sortBy(column, header)) : column.title);
    });
    draw();
    return html("div", {class: "table"},
        searchable && allRows.length > limit && filterBox(label, word => {
            state.word = word;
            draw();
        }),
        html("table", {"aria-label": label}, html("thead", {}, html("tr", {}, headers)), body),
        foot);
}
