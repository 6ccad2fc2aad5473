// Builds elements. Strings only ever become text nodes, so nothing from a trace can become markup.

export type Child = Node | string | null | undefined | false;
type Tags = HTMLElementTagNameMap;

function present(children: Child[]): (Node | string)[] {
    return children.filter((child): child is Node | string => Boolean(child));
}

export function h<Tag extends keyof Tags>(tag: Tag, className = "", ...children: Child[]): Tags[Tag] {
    const element = document.createElement(tag);
    if (className) element.className = className;
    element.append(...present(children));
    return element;
}

export function fill(parent: Element, ...children: Child[]): void {
    parent.replaceChildren(...present(children));
}

export function svg(
    tag: string,
    attributes: Record<string, string | number>,
    ...children: Child[]
): SVGElement {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    element.append(...present(children));
    return element;
}

export function styled<E extends HTMLElement>(element: E, style: Partial<CSSStyleDeclaration>): E {
    Object.assign(element.style, style);
    return element;
}

/** `label` names a button whose text is only a symbol. */
export function button(text: Child, action: () => void, className = "", label?: string): HTMLButtonElement {
    const element = h("button", className, text);
    element.type = "button";
    element.addEventListener("click", action);
    if (label) element.ariaLabel = element.title = label;
    return element;
}

export function pressed(element: HTMLButtonElement, isPressed: boolean): HTMLButtonElement {
    element.ariaPressed = String(isPressed);
    return element;
}

/** Buttons of which one is down. */
export function choice<T extends string>(
    options: Record<T, string>,
    chosen: T,
    choose: (key: T) => void,
): HTMLElement {
    const buttons = (Object.keys(options) as T[]).map((key) => {
        const element = button(options[key], () => {
            for (const other of buttons) pressed(other, other === element);
            choose(key);
        });
        return pressed(element, key === chosen);
    });
    return h("div", "choice", ...buttons);
}

export function field(placeholder: string, value = ""): HTMLInputElement {
    return Object.assign(h("input"), {
        type: "search",
        placeholder,
        ariaLabel: placeholder,
        value,
        spellcheck: false,
    });
}

export function card(title: Child, ...children: Child[]): HTMLElement {
    return h("section", "card", title && h("h2", "", title), ...children);
}

export function hint(text: string): HTMLElement {
    return h("p", "hint", text);
}

export function swatch(colour: string): HTMLElement {
    return styled(h("i", "swatch"), { background: colour });
}

export function legend(entries: { name: string; colour: string }[]): HTMLElement {
    return h("div", "legend", ...entries.map(({ name, colour }) => h("span", "", swatch(colour), name)));
}

/** A box that is drawn again whenever its width changes. */
export function responsive(draw: (width: number) => Node): HTMLElement {
    const box = h("div", "responsive");
    let drawnWidth = 0;
    new ResizeObserver(() => {
        if (box.clientWidth === 0 || box.clientWidth === drawnWidth) return;
        drawnWidth = box.clientWidth;
        requestAnimationFrame(() => fill(box, draw(drawnWidth)));
    }).observe(box);
    return box;
}

/** Whether a key press is meant for a text field, a dialog or the browser. */
export function isNotShortcut(event: KeyboardEvent): boolean {
    const isTaken =
        event.target instanceof Element && event.target.closest("input, textarea, select, dialog") !== null;
    return isTaken || event.ctrlKey || event.metaKey || event.altKey;
}
