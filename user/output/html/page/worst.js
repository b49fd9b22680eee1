// The list of outliers, narrowed by the causes shown and by what is typed.
import {button, fill, hint, html, section} from "./dom.js";
import {count, counted, duration} from "./format.js";
import {swatch} from "./marks.js";
import {causeLabel, remarksOn, timeOf} from "./model.js";
import {NOT_SHOWN} from "./state.js";
import {filterBox, numberColumn, table, textColumn, wordColumn} from "./table.js";

// "#1,234" is an iteration, "pid 77" and "thread 77" are ids, and a bare number is any of them.
function outlierMatcher(words) {
    const [, prefix = "", digits] = /^(#|pid|tid|thread)?\s*(\d[\d,]*)$/.exec(words) || [];
    const holds = text => String(text || "").toLowerCase().includes(words);
    if (!digits) {
        return outlier => holds(outlier.label) || remarksOn(outlier).some(holds) ||
            outlier.partlyUnexplained && holds("unexplained") ||
            outlier.parts.some(({text, cause}) =>
                holds(`${cause.kind} ${text} ${cause.where || ""}`));
    }
    const number = Number(digits.replace(/,/g, ""));
    const asks = (...prefixes) => !prefix || prefixes.includes(prefix);
    return outlier => asks("#") && outlier.iteration === number ||
        asks() && outlier.label === digits ||
        number > 0 && (asks("pid", "tid", "thread") && outlier.thread === number ||
            asks("pid", "tid") && outlier.parts.some(({pid}) => pid === number));
}

function outlierTable(result, state, outliers) {
    const open = outlier => {
        state.select(outlier);
        document.getElementById("outlier").scrollIntoView();
        (document.getElementById("timeline") || document.getElementById("scatter"))
            .focus({preventScroll: true});
    };
    const {only} = state;
    const topText = ({top, parts}) => top ? causeLabel(top, parts[0].text) : "unexplained";
    return table("The worst outliers", [
        numberColumn("Iteration", outlier => outlier.iteration, (iteration, outlier) =>
            button(`#${count(iteration)}`, () => open(outlier), {class: "link"})),
        result.byDuration[0].thread > 0 && numberColumn("Thread", ({thread}) => thread, String),
        outliers.some(({label}) => label) && wordColumn("Label", ({label}) => label),
        numberColumn("At", outlier => outlier.start, duration),
        numberColumn("Latency", outlier => outlier.duration, duration),
        only && numberColumn("This cause", outlier => timeOf(outlier, only), duration),
        numberColumn("Unexplained", outlier => outlier.unexplained, duration),
        textColumn("Top cause", topText, (text, outlier) =>
            [swatch(outlier.group), text, remarksOn(outlier).map(remark => ` (${remark})`)]),
    ], outliers, {limit: 10});
}

// Says which cause the outliers are narrowed to, if any, and undoes that.
export function onlyNotice(state) {
    return state.only && [" with a part for ", html("b", {}, causeLabel(state.only)), " ",
        button("Show all", () => state.showOnly(null), {class: "link"})];
}

export function worstSection(result, state) {
    const status = html("p", {id: "listed", "aria-live": "polite"});
    const list = html("div");
    let words = "";
    const update = () => {
        const matches = words ? outlierMatcher(words) : () => true;
        const outliers = result.byDuration.filter(outlier =>
            state.groupOf(outlier) !== NOT_SHOWN && matches(outlier));
        fill(status, counted(outliers.length, "outlier"), words && ` for "${words}"`,
            onlyNotice(state), !state.only && state.hidden > 0 && " of the causes ticked above");
        fill(list, outliers.length > 0 && outlierTable(result, state, outliers),
            result.cutoff > 0 && hint(`The page holds all above ${duration(result.cutoff)}.`));
    };
    const search = filterBox("outliers", typed => {
        words = typed;
        update();
    }, "Number, pid, thread or cause");
    state.onFilter(update);
    update();
    return section("worst", "The worst outliers", search, status, list);
}
