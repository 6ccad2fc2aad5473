import { ask, messageOf, succession } from "../client";
import { button, field, h, isNotShortcut } from "../dom";
import { selection, state, update } from "../state";
import type { Trace } from "../trace";
import { shownRange } from "./zoom";

type Direction = "next" | "previous";
/** A match is shown this many times narrower than the screen, unless it already shows well. */
const SCREENS_PER_MATCH = 5;
const LEAST_SHARE_OF_SCREEN = 0.01;

export function searchBox(trace: Trace, signal: AbortSignal): HTMLElement {
    const input = field("Search spans and notes", state.search);
    const outcome = h("span", "status");
    const nextSignal = succession(signal);
    let lastStart: number | null = null;

    const find = async (direction: Direction, task: { signal: AbortSignal }): Promise<string> => {
        const [from, to] = shownRange(trace);
        const request = { threads: selection().threads, text: input.value, direction };
        const at = lastStart ?? (direction === "next" ? from : to);
        const nearest = (await ask("search", { ...request, at }, task)).match;
        const match =
            nearest ??
            (await ask("search", { ...request, at: direction === "next" ? 0 : trace.whole[1] }, task)).match;
        if (!match) return "No match";
        lastStart = match.start;
        const [length, middle] = [match.end - match.start, Math.floor((match.start + match.end) / 2)];
        const showsWell =
            length === 0 || (length >= (to - from) * LEAST_SHARE_OF_SCREEN && length <= to - from);
        const half = (showsWell ? to - from : length * SCREENS_PER_MATCH) / 2;
        const stays = showsWell && from <= match.start && match.end <= to;
        update({
            rows: "threads",
            caption: "",
            focus: [match.thread, middle],
            zoom: stays ? state.zoom : [Math.max(middle - half, 0), middle + half],
        });
        return nearest ? "" : "Wrapped around";
    };
    const go = (direction: Direction): void => {
        update({ search: input.value });
        if (!input.value) return;
        const task = { signal: nextSignal(), onPending: () => (outcome.textContent = "Searching") };
        void find(direction, task)
            .catch(messageOf)
            .then((text) => {
                if (!task.signal.aborted) outcome.textContent = text;
            });
    };
    input.addEventListener("input", () => (lastStart = null));
    input.addEventListener("keydown", (event) => {
        if (event.key === "Enter") go(event.shiftKey ? "previous" : "next");
        if (event.key === "Escape") input.blur();
    });
    addEventListener(
        "keydown",
        (event) => {
            if (isNotShortcut(event)) return;
            if (event.key.toLowerCase() === "n") go(event.shiftKey ? "previous" : "next");
            if (event.key !== "/") return;
            event.preventDefault();
            input.focus();
            input.select();
        },
        { signal },
    );
    return h(
        "div",
        "bar",
        input,
        button("‹", () => go("previous"), "", "Previous match"),
        button("›", () => go("next"), "", "Next match"),
        outcome,
    );
}
