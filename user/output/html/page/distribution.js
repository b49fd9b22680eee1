// The distribution of latencies as measured, and as it would be without some causes.
import {firstWhere} from "./scales.js";

// Steps of [ns, how many took at least that long], the longest first.
function stepsOf(result, counts, longest) {
    const steps = [];
    let atLeast = 0;
    for (let bucket = counts.length - 1; bucket >= 0; bucket--) {
        if (counts[bucket] <= 0)
            continue;
        atLeast += counts[bucket];
        steps.push([Math.min(result.histogram[bucket][1], result.max), atLeast]);
    }
    return longest ? [[longest, 1], ...steps] : steps;
}

export function measuredTail(result) {
    return stepsOf(result, result.histogram.map(([, , inBucket]) => inBucket), result.max);
}

// Each outlier gives back the time that `saved` says; the other iterations stay as they were.
export function tailWithout(result, saved) {
    const counts = result.histogram.map(([, , inBucket]) => inBucket);
    const shortened = [];
    let longestKept = 0;
    let bucket = counts.length - 1;
    for (const outlier of result.byDuration) {
        const ns = saved(outlier);
        while (bucket > 0 && result.histogram[bucket][0] > outlier.duration)
            bucket--;
        if (ns > 0 && counts[bucket] > 0) {
            counts[bucket]--;
            shortened.push(Math.max(0, outlier.duration - ns));
        } else {
            longestKept = Math.max(longestKept, outlier.duration);
        }
    }
    const kept = stepsOf(result, counts, 0);
    const moved = new Float64Array(shortened).sort().reverse();
    return mergedSteps(kept, moved, longestKept);
}

function mergedSteps(kept, moved, longestKept) {
    const steps = [];
    let next = 0;
    let keptSoFar = 0;
    for (const [ns, atLeast] of [...kept, [-1, 0]]) {
        for (; next < moved.length && moved[next] > ns; next++) {
            // Values closer than the histogram tells apart make one step.
            const last = steps[steps.length - 1];
            if (steps.length > 1 && moved[next] > last[0] * 0.996)
                last[1]++;
            else
                steps.push([moved[next], keptSoFar + next + 1]);
        }
        keptSoFar = atLeast;
        if (ns >= 0)
            steps.push([ns, atLeast + next]);
    }
    // A bucket's middle stands for its values, but the longest is known exactly.
    const longest = Math.max(longestKept, moved.length ? moved[0] : 0);
    if (steps.length && longest > steps[0][0] * 0.99)
        return [[longest, 1], ...steps.map(([ns, atLeast]) => [Math.min(ns, longest), atLeast])];
    return steps;
}

// The latency that one in 10 ** nines exceeds, by nearest rank; Infinity gives the longest.
export function tailAt(steps, nines) {
    if (!steps.length)
        return 0;
    const rank = Math.floor(steps[steps.length - 1][1] / 10 ** nines + 1e-9) + 1;
    const step = firstWhere(steps, ([, atLeast]) => atLeast >= rank);
    return steps[Math.min(step, steps.length - 1)][0];
}
