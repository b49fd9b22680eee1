// Puts the page together. Its address ends in #VIEW/ITERATION, so a link can name one outlier.
import {adviceSection, causeSection, sampleSection, summarySection} from "./causes.js";
import {countSections} from "./count.js";
import {fill, html, printable} from "./dom.js";
import {hostHeader, hostWarnings, measurementSection} from "./host.js";
import {readHosts, unpackOutliers} from "./model.js";
import {outlierSection, worstSection} from "./outlier.js";
import {overviewSection, viewsOf} from "./overview.js";
import {profileSections} from "./profile.js";
import {scatterSection} from "./scatter.js";
import {ViewState} from "./state.js";
import {tailSection} from "./tail.js";

const allViews = viewsOf(readHosts());
const page = document.body.appendChild(html("main"));

function remember(place) {
    try {
        history.replaceState(null, "", `#${place}`);
    } catch (refusal) {
        // Browsers limit the rate of this, and previews forbid it; the page works without.
    }
}

function resultSections({host, result, number}, iteration) {
    const state = new ViewState();
    unpackOutliers(result);
    const [worst] = result.byDuration;
    const sections = [summarySection(result),
        worst && [scatterSection(result, state), outlierSection(result, state)],
        result.outlierCount > 0 && causeSection(result), adviceSection(host),
        result.count > 0 && tailSection(result, state),
        worst && worstSection(result, state), sampleSection(result)];
    if (worst)
        state.select(result.byDuration.find(outlier => outlier.iteration === iteration) || worst);
    state.onSelect(outlier => remember(`${number}/${outlier.iteration}`));
    return sections;
}

function showView(view, iteration) {
    const {host} = view;
    const choose = chosen => {
        remember(chosen.number);
        showView(chosen);
        page.querySelector("[aria-current]").focus({preventScroll: true});
    };
    const overview = allViews.length > 1 && overviewSection(allViews, view, choose);
    const header = hostHeader(host, view.title);
    const hostsDiffer = allViews.some(other => other.host !== host);
    document.title = printable(`whylat ${host.facts.command || ""}: ${view.title || host.name}`);
    fill(page, hostsDiffer ? [overview, header] : [header, overview], hostWarnings(host),
        view.result && resultSections(view, iteration), host.count && countSections(host.count),
        host.profile && profileSections(host.profile), measurementSection(host));
}

function showAddressed() {
    const [number, iteration] = location.hash.slice(1).split("/").map(text => parseInt(text, 10));
    showView(allViews.find(view => view.number === number) || allViews[0], iteration);
}

addEventListener("hashchange", showAddressed);
showAddressed();
