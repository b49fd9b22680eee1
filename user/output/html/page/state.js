// What the parts of a result's page share: the selected outlier and the hidden groups of causes.

export class ViewState {
    constructor() {
        this.selected = null;
        this.hidden = 0; // a bit for each group
        this.selectListeners = [];
        this.hideListeners = [];
    }

    onSelect(listener) {
        this.selectListeners.push(listener);
    }

    onHide(listener) {
        this.hideListeners.push(listener);
    }

    select(outlier) {
        this.selected = outlier;
        this.selectListeners.forEach(listener => listener(outlier));
    }

    hide(group, hidden) {
        this.hidden = this.hidden & ~(1 << group) | hidden << group;
        this.hideListeners.forEach(listener => listener());
    }
}
