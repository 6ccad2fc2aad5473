// The one tooltip. Elements get it through `tipped`, and canvases call `showTip`.
import { h } from "../dom";

const OFFSET_PX = 14;
const box = h("div", "tooltip");
const texts = new WeakMap<EventTarget, string>();

export function showTip(event: MouseEvent, text: string | null | undefined): void {
    box.hidden = !text;
    if (!text) return;
    box.textContent = text;
    const fitsBelow = event.clientY + OFFSET_PX + box.offsetHeight < innerHeight;
    const left = Math.min(event.clientX + OFFSET_PX, innerWidth - box.offsetWidth - OFFSET_PX);
    const top = fitsBelow ? event.clientY + OFFSET_PX : event.clientY - OFFSET_PX - box.offsetHeight;
    box.style.transform = `translate(${left}px, ${top}px)`;
}

export function tipped<E extends Element>(element: E, text: string): E {
    texts.set(element, text);
    return element;
}

export function installTooltip(): void {
    box.hidden = true;
    document.body.append(box);
    // This runs in the capturing phase, so a canvas's own handler has the last word.
    addEventListener(
        "pointermove",
        (event) => {
            showTip(
                event,
                event
                    .composedPath()
                    .map((target) => texts.get(target))
                    .find(Boolean),
            );
        },
        true,
    );
    for (const name of ["pointerdown", "wheel", "keydown"])
        addEventListener(name, () => (box.hidden = true), true);
}
