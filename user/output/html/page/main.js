// Puts the page together.
import {findAddressed, readAddress, remember} from "./address.js";
import {adviceSection, causeSection, sampleSection, summarySection} from "./causes.js";
import {countSections} from "./count.js";
import {diffSections} from "./diff.js";
import {fill, html, printable} from "./dom.js";
import {hostHeader, hostWarnings, measurementSection} from "./host.js";
import {jobSections} from "./job.js";
import {meshSections} from "./mesh.js";
import {prepareHost, unpackOutliers} from "./model.js";
import {outlierSection} from "./outlier.js";
import {overviewSection, viewsOf} from "./overview.js";
import {profileSections} from "./profile.js";
import {scatterSection} from "./scatter.js";
import {ViewState} from "./state.js";
import {tailSection} from "./tail.js";
import {worstSection} from "./worst.js";

const documents = [...document.querySelectorAll("script[type='application/json']")]
    .map(node => JSON.parse(node.textContent));
const page = document.body.appendChild(html("main"));

function resultSections(view, selected) {
    const {host, result} = view;
    const state = new ViewState();
    const [worst] = result.byDuration;
    const sections = [summarySection(result),
        worst && [scatterSection(result, state), outlierSection(result, state)],
        result.outlierCount > 0 && causeSection(result, state), adviceSection(host),
        result.count > 0 && tailSection(result),
        worst && worstSection(result, state), sampleSection(result)];
    if (worst)
        state.select(selected || worst);
    state.onSelect(outlier => {
        remember(view, outlier);
        page.querySelectorAll("#bad-link").forEach(node => node.remove());
    });
    return sections;
}

function showView(views, view, selected) {
    const {host} = view;
    const choose = chosen => {
        remember(chosen);
        showView(views, chosen);
        page.querySelector("[aria-current]").focus({preventScroll: true});
    };
    if (view.result)
        unpackOutliers(view.result);
    const overview = views.length > 1 && overviewSection(views, view, choose);
    const header = hostHeader(host, view.title);
    const hostsDiffer = views.some(other => other.host !== host);
    document.title = printable(`whylat ${host.facts.command || ""}: ${view.title || host.name}`);
    fill(page, hostsDiffer ? [overview, header] :
        [header, host.job && jobSections(host.job), overview], hostWarnings(host),
        view.result && resultSections(view, selected), host.count && countSections(host.count),
        host.profile && profileSections(host.profile), measurementSection(host));
}

function showAddressed(views) {
    const address = readAddress(views);
    const {view, iteration} = address;
    let found = {};
    if (!view || iteration !== undefined && !view.result) {
        found = {problem: "The link names nothing on this page."};
    } else if (iteration !== undefined) {
        unpackOutliers(view.result);
        found = findAddressed(view.result, address);
    }
    showView(views, view || views[0], found.outlier);
    const notice = found.problem &&
        html("p", {id: "bad-link", class: "warning", role: "alert"}, found.problem);
    if (found.outlier) {
        document.getElementById("outlier-headline").before(notice || "");
        document.getElementById("outlier").scrollIntoView();
    } else if (notice) {
        page.prepend(notice);
        scrollTo(0, 0);
    }
}

if (documents[0].diff) {
    document.title = printable(`whylat diff: ${documents[0].diff.files.join(" → ")}`);
    fill(page, diffSections(documents[0].diff));
} else if (documents[0].mesh) {
    document.title = "whylat mesh";
    fill(page, meshSections(documents[0].mesh));
} else {
    const views = viewsOf(documents.map(prepareHost));
    addEventListener("hashchange", () => showAddressed(views));
    showAddressed(views);
}
