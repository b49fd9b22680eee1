// What the parts of a result's page share: the selected outlier, and the causes that are shown.
import {UNEXPLAINED_GROUP} from "./marks.js";
import {timeOf} from "./model.js";

export const NOT_SHOWN = 255;

export class ViewState {
    constructor() {
        this.selected = null;
        this.hidden = 0; // a bit for each group
        this.only = null; // a cause
        this.selectListeners = [];
        this.filterListeners = [];
    }

    onSelect(listener) {
        this.selectListeners.push(listener);
    }

    onFilter(listener) {
        this.filterListeners.push(listener);
    }

    select(outlier) {
        this.selected = outlier;
        this.selectListeners.forEach(listener => listener(outlier));
    }

    hide(group, hidden) {
        this.hidden = this.hidden & ~(1 << group) | hidden << group;
        this.showOnly(null);
    }

    showOnly(cause) {
        this.only = cause;
        this.filterListeners.forEach(listener => listener());
    }

    // An outlier is shown if any cause that is shown has a part in it, and takes that one's mark.
    groupOf(outlier) {
        const shows = group => !(this.hidden >> group & 1);
        if (this.only)
            return timeOf(outlier, this.only) > 0 ? this.only.group : NOT_SHOWN;
        if (shows(outlier.group))
            return outlier.group;
        const part = outlier.parts.find(({cause}) => shows(cause.group));
        if (part)
            return part.cause.group;
        return shows(UNEXPLAINED_GROUP) && outlier.partlyUnexplained ?
            UNEXPLAINED_GROUP : NOT_SHOWN;
    }
}
