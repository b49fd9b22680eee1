// The page's address ends in #VIEW/ITERATION/THREAD, so a link can name one outlier.
import {count} from "./format.js";

export function remember(view, outlier) {
    const parts = [view.number, ...outlier ? [outlier.iteration, outlier.thread || null] : []];
    try {
        history.replaceState(null, "", `#${parts.filter(part => part !== null).join("/")}`);
    } catch (refusal) {
        // Browsers limit the rate of this, and previews forbid it; the page works without.
    }
}

// Gives {view, iteration, thread}. The view is undefined if the address names none of `views`.
export function readAddress(views) {
    if (!location.hash)
        return {view: views[0]};
    const match = /^#(\d+)(?:\/#?(\d+)(?:\/(\d+))?)?\/?$/.exec(location.hash.replace(/,|%20/g, ""));
    const [number, iteration, thread] = (match || []).slice(1).map(text => text && Number(text));
    return {view: views.find(view => view.number === number), iteration, thread};
}

// Gives {outlier, problem}. Each thread numbers its own iterations.
export function findAddressed(result, {iteration, thread}) {
    const found = result.byDuration.filter(outlier =>
        outlier.iteration === iteration && (!thread || outlier.thread === thread));
    const name = `#${count(iteration)}${thread ? ` of thread ${thread}` : ""}`;
    if (found.length === 0)
        return {problem: `The link names ${name}, but this page holds no such outlier.`};
    return {outlier: found[0], problem: found.length > 1 &&
        `The link names no thread, and ${found.length} threads have an outlier ${name}. ` +
        "This is the worst of them; search for the number under \"The worst outliers\"."};
}
