// Gives the few colours to the causes that matter most. One cause on both hosts has one colour.
import {OTHER_GROUP, UNEXPLAINED_GROUP} from "./marks.js";

// These many go by the time lost; the rest by outliers led, or the plot could be mostly grey.
const GROUPS_BY_TIME = 4;

function familyLabel({causes: [{family, where}, ...others]}) {
    return where ? `${family} (${others.length ? "both" : where})` : family;
}

// Sets `families`, the largest first, and `largest`, which is null if more is unexplained.
export function findFamilies(result) {
    const families = new Map();
    for (const cause of result.causes) {
        const key = `${cause.kind} ${cause.family}`;
        if (!families.has(key))
            families.set(key, {kind: cause.kind, causes: [], ns: 0, led: 0});
        cause.kin = families.get(key);
        cause.kin.causes.push(cause);
    }
    for (const {cause, ns} of result.totals)
        cause.kin.ns += ns;
    result.families = [...families.values()].sort((a, b) => b.ns - a.ns);
    result.families.forEach(family => Object.assign(family, {label: familyLabel(family)}));
    const [first] = result.families;
    result.largest = first && first.ns > 0 && first.ns >= result.unexplained ? first : null;
}

// Sets `group` in each cause and outlier, and lists the groups that occur in `result.groups`.
export function assignGroups(result) {
    const {families} = result;
    for (const {top} of result.byTime.filter(outlier => outlier.top))
        top.kin.led++;
    const ranked = [...families.slice(0, GROUPS_BY_TIME),
        ...families.slice(GROUPS_BY_TIME).sort((a, b) => b.led - a.led)];
    ranked.forEach((family, rank) => {
        for (const cause of family.causes)
            cause.group = Math.min(rank, OTHER_GROUP);
    });
    for (const outlier of result.byTime)
        outlier.group = outlier.top ? outlier.top.group : UNEXPLAINED_GROUP;
    result.groups = ranked.slice(0, OTHER_GROUP)
        .map((family, group) => ({group, label: family.label}));
    if (ranked.length > OTHER_GROUP)
        result.groups.push({group: OTHER_GROUP, label: "other causes"});
    if (result.unexplained > 0 || result.byTime.some(outlier => !outlier.top))
        result.groups.push({group: UNEXPLAINED_GROUP, label: "unexplained"});
}
