// A section of the report, whatever it holds: its sentences and its tables.
import type { Section, SectionName, Table, Value } from "../api";
import { ask, type Task } from "../client";
import { card, h } from "../dom";
import { selection } from "../state";
import type { Trace } from "../trace";
import { loading } from "./loading";
import { tableView } from "./table";

export function askSection(name: SectionName, task: Task): Promise<Section> {
    return ask("section", { ...selection(), name }, task);
}

export function tableOf(section: Section, key: string): Table | undefined {
    return section.items.flatMap((item) => (item.kind === "table" && item.key === key ? item : []))[0];
}

export function valueOf(section: Section, key: string): Value {
    return (
        section.items.flatMap((item) => (item.kind === "value" && item.key === key ? [item.value] : []))[0] ??
        null
    );
}

export function sentences(section: Section): HTMLElement[] {
    return section.items.flatMap((item) =>
        item.kind === "line" && item.text.trim() ? h("p", "", item.text) : [],
    );
}

/**
 * The report's tables are laid out for a terminal, with names last and pictures made of characters. This puts the
 * names first, and leaves out those pictures and empty columns.
 */
export function forPage(table: Table): Table {
    const kept = [...table.columns.entries()].filter(
        ([i, { name }]) => name !== "over_time" && table.rows.some((row) => row[i] !== null),
    );
    if (kept[0]?.[1].unit !== "text" && kept[0]?.[1].unit !== "id" && kept.at(-1)?.[1].unit === "text")
        kept.unshift(...kept.splice(-1));
    return {
        ...table,
        columns: kept.map(([, column]) => column),
        rows: table.rows.map((row) => kept.map(([i]) => row[i] ?? null)),
    };
}

/** Sentences stay with the table that follows them. Tables meant only for scripts are left out. */
export function sectionCards(trace: Trace, section: Section, title: string): HTMLElement[] {
    const cards: HTMLElement[] = [];
    let parts: HTMLElement[] = [];
    const close = (): void => {
        if (parts.length > 0) cards.push(card(cards.length === 0 && title, ...parts));
        parts = [];
    };
    for (const item of section.items) {
        if (item.kind === "line" && item.text.trim()) parts.push(h("p", "", item.text));
        if (item.kind !== "table" || item.shown === 0 || item.rows.length === 0) continue;
        const table = forPage(item);
        if (table.columns.length < Math.min(item.columns.length, 2)) continue;
        if (item.title)
            parts.push(
                h(cards.length === 0 || parts.length > 0 ? "h3" : "h2", "", item.title.replace(/:$/, "")),
            );
        parts.push(tableView(trace, table));
        close();
    }
    close();
    return cards;
}

export function sectionView(
    trace: Trace,
    signal: AbortSignal,
    name: SectionName,
    title: string,
): HTMLElement | false {
    return (
        trace.info.sections.includes(name) &&
        loading(signal, async (task) => sectionCards(trace, await askSection(name, task), title))
    );
}
