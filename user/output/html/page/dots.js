// Paints marks straight into pixels: a canvas path for each of 100,000 would take many frames.
import {spriteOf} from "./marks.js";

// Fewer marks than this are drawn larger.
const FEW_DOTS = 1500;
const MANY_DOTS = 20000;

function stamp(data, origin, {rgb, offsets, alphas}) {
    for (let i = 0; i < offsets.length; i++) {
        const at = origin + offsets[i];
        const alpha = alphas[i];
        const below = data[at + 3] * (255 - alpha) / 255;
        const total = alpha + below;
        data[at] = (rgb[0] * alpha + data[at] * below) / total;
        data[at + 1] = (rgb[1] * alpha + data[at + 1] * below) / total;
        data[at + 2] = (rgb[2] * alpha + data[at + 2] * below) / total;
        data[at + 3] = total;
    }
}

// `dots` has `count`, and arrays `x`, `y` and `group`. The rarer groups go on top.
export function paintDots(canvas, width, height, dots) {
    const ratio = Math.min(devicePixelRatio, 2);
    const scale = ratio * (dots.count < FEW_DOTS ? 0.9 : dots.count < MANY_DOTS ? 0.7 : 0.55);
    const image = new ImageData(Math.ceil(width * ratio), Math.ceil(height * ratio));
    if (canvas.width !== image.width || canvas.height !== image.height)
        Object.assign(canvas, {width: image.width, height: image.height});

    // Of the marks of a group that fall within two pixels, one stands for all.
    const columns = (width >> 1) + 1;
    const groupsAt = new Uint8Array(columns * ((height >> 1) + 1));
    const origins = Array.from({length: 8}, () => []);
    for (let i = 0; i < dots.count; i++) {
        const cell = (dots.y[i] >> 1) * columns + (dots.x[i] >> 1);
        if (!(groupsAt[cell] >> dots.group[i] & 1)) {
            groupsAt[cell] |= 1 << dots.group[i];
            origins[dots.group[i]].push(
                4 * (Math.floor(dots.y[i] * ratio) * image.width + Math.floor(dots.x[i] * ratio)));
        }
    }
    const commonFirst = [...origins.keys()].filter(group => origins[group].length)
        .sort((a, b) => origins[b].length - origins[a].length);
    for (const group of commonFirst) {
        const {rgb, pixels} = spriteOf(group, scale);
        const sprite = {rgb, alphas: Uint8Array.from(pixels, ([, , alpha]) => alpha),
            offsets: Int32Array.from(pixels, ([dx, dy]) => 4 * (dy * image.width + dx))};
        for (const origin of origins[group])
            stamp(image.data, origin, sprite);
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
}
