// The views of locks and of I/O: the report's sections, and the worst single cases, which lead to the timeline.
import { type Axis, stacked } from "../charts/plot";
import { hasServer, type Task } from "../client";
import { card, type Child, h, hint } from "../dom";
import { zeros } from "../numbers";
import { BLUE, ORANGE } from "../theme";
import { query, type Trace, type View } from "../trace";
import { loading } from "../widgets/loading";
import { sectionView } from "../widgets/section";
import { tableView } from "../widgets/table";

const BINS = 120;
/** As in the section io. */
const ON_FILES = "kind IN ('file', 'device')";
const LONGEST_WAITS = `SELECT thread, object AS lock, released_by, site, start, dur FROM waits
    WHERE kind IN ('mutex', 'rwlock', 'spinlock') ORDER BY dur DESC LIMIT 10`;
const SLOWEST_CALLS = `SELECT thread, call, path, site, bytes, start, dur FROM io
    WHERE ${ON_FILES} ORDER BY dur DESC LIMIT 10`;

function cases(trace: Trace, signal: AbortSignal, title: string, sql: string): Child {
    const make = async (task: Task): Promise<Child> => {
        const table = await query(sql, task);
        return (
            table.rows.length > 0 &&
            card(title, hint("Click a start to see it in the timeline."), tableView(trace, table))
        );
    };
    return hasServer && loading(signal, make);
}

async function throughput(trace: Trace, task: Task): Promise<Child> {
    const axis: Axis = { title: "time", unit: "time", range: trace.selectedRange() };
    const [from, to] = axis.range;
    const step = Math.max((to - from) / BINS, 1);
    const { rows } = await query(
        `SELECT op, CAST((start + dur - ${from}) / ${step} AS INTEGER), sum(bytes) FROM io
        WHERE ${ON_FILES} AND op IN ('read', 'write') AND bytes > 0 GROUP BY 1, 2`,
        task,
    );
    const read = { name: "read", colour: BLUE, values: zeros(BINS) };
    const written = { name: "written", colour: ORANGE, values: zeros(BINS) };
    for (const [op, bin, bytes] of rows)
        if (Number(bin) < BINS)
            (op === "read" ? read : written).values[Number(bin)] = (Number(bytes) * 1e3) / step;
    return (
        rows.length > 0 && card("Reading and writing files", stacked(axis, "MB a second", [read, written]))
    );
}

export const locksView: View = (trace, signal) =>
    h(
        "div",
        "page",
        sectionView(trace, signal, "locks", "Locks"),
        cases(trace, signal, "The longest waits for a lock", LONGEST_WAITS),
        sectionView(trace, signal, "waits", "Waits"),
        sectionView(trace, signal, "path", "The critical path"),
    );

export const ioView: View = (trace, signal) =>
    h(
        "div",
        "page",
        hasServer && loading(signal, (task) => throughput(trace, task)),
        sectionView(trace, signal, "io", "Input and output"),
        cases(trace, signal, "The slowest calls on files", SLOWEST_CALLS),
    );
