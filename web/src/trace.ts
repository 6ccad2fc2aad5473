// The open trace, as views look things up in it.
import type { Table, Thread, ThreadRow, Timeline, TraceInfo } from "./api";
import { ask, hasServer, type Task } from "./client";
import { type Range, spread, zeros } from "./numbers";
import { selection, state } from "./state";

export class Trace {
    readonly whole: Range;
    private readonly byId: Map<number, Thread>;
    private readonly nameCounts = new Map<string, number>();

    constructor(readonly info: TraceInfo) {
        this.whole = [0, Math.max(info.duration, 1)];
        this.byId = new Map(info.threads.map((thread) => [thread.id, thread]));
        for (const { name } of info.threads) this.nameCounts.set(name, (this.nameCounts.get(name) ?? 0) + 1);
    }

    thread(id: number): Thread | undefined {
        return this.byId.get(id);
    }

    /** With the id, where several threads share the name. */
    threadName(id: number): string {
        const name = this.byId.get(id)?.name;
        if (!name) return `thread #${id}`;
        return this.nameCounts.get(name) === 1 ? name : `${name} #${id}`;
    }

    selectedRange(): Range {
        return (hasServer && state.range) || this.whole;
    }

    /** The ids of the threads with most events, among `chosen` if there are any. */
    busiest(most: number, chosen: number[] = []): number[] {
        const threads =
            chosen.length > 0 ? chosen.flatMap((id) => this.byId.get(id) ?? []) : [...this.info.threads];
        return threads
            .sort((a, b) => b.events - a.events)
            .slice(0, most)
            .map(({ id }) => id)
            .sort((a, b) => a - b);
    }
}

export type View = (trace: Trace, signal: AbortSignal) => Node;

/** Runs SQL on the selection. */
export function query(sql: string, task: Task): Promise<Table> {
    return ask("sql", { ...selection(), sql }, task);
}

export async function queryNumbers<Row extends number[]>(sql: string, task: Task): Promise<Row[]> {
    return (await query(sql, task)).rows.map((row) => row.map(Number) as Row);
}

export function askTimeline(
    [from, to]: Range,
    width: number,
    threads: number[],
    task: Task,
): Promise<Timeline> {
    return ask("timeline", { from, to, width, threads: threads.join(",") }, task);
}

/** The share of each of `count` equal parts of `range` in which a thread ran, or was ready and had no core. */
export function stateShares(
    row: ThreadRow,
    range: Range,
    count: number,
    which: "running" | "ready",
): number[] {
    const bins = zeros(count);
    for (const [start, end, running, ready] of row.states)
        spread(bins, range, [start, end], which === "ready" ? ready : running);
    return bins;
}
