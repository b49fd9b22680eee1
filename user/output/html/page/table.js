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

// A pid or its like, which the filter finds by its whole number.
export function idColumn(title, value) {
    return {...numberColumn(title, value, String), isId: true};
}

function comparison({value, numeric}, descending) {
    const ascending = numeric ? (a, b) => value(a) - value(b) :
        (a, b) => String(value(a) || "").localeCompare(value(b) || "", "en", {numeric: true});
    return descending ? (a, b) => ascending(b, a) : ascending;
}

export function filterBox(label, changed, placeholder = "Filter") {
    return html("input", {type: "search", placeholder, "aria-label": `Filter ${label}`,
        oninput: event => changed(event.target.value.trim().toLowerCase())});
}

export function table(label, wanted, allRows, options = {}) {
    const {limit = 15, searchable = false, sortable = allRows.length > 2} = options;
    const columns = wanted.filter(Boolean);
    const body = html("tbody");
    const foot = html("div", {class: "more"});
    const state = {rows: allRows.slice(), shown: limit, word: ""};
    const matches = row => columns.some(({numeric, isId, value}) => isId ?
        String(value(row)) === state.word.replace(/^[pt]id|[\s,]/g, "") :
        !numeric && String(value(row) || "").toLowerCase().includes(state.word));

    function moreButton(left) {
        return button(`Show more (${count(left)} left)`, () => {
            state.shown += MORE_ROWS;
            draw();
            (foot.firstChild || body.lastChild).focus({preventScroll: true});
        });
    }

    function draw() {
        const rows = state.word ? state.rows.filter(matches) : state.rows;
        const left = rows.length - state.shown;
        fill(body, rows.slice(0, state.shown).map(row => html("tr", {}, columns.map(column =>
            html("td", {class: column.look, "data-title": column.title},
                column.show(column.value(row), row))))));
        fill(foot, state.word && rows.length === 0 && "Nothing matches.");
        if (left > 0)
            fill(foot, moreButton(left));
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
            sortable ? button(column.title, () => sortBy(column, header)) : column.title);
    });
    draw();
    return html("div", {class: "table"},
        searchable && allRows.length > limit && filterBox(label, word => {
            state.word = word;
            draw();
        }),
        html("table", {"aria-label": label}, html("thead", {class: sortable && "sortable"},
            html("tr", {}, headers)), body),
        foot);
}
