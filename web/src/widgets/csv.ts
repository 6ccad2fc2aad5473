import type { Table, Value } from "../api";
import { h } from "../dom";

/** A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
function cell(value: Value): string {
    if (typeof value !== "string") return String(value ?? "");
    const text = /^(\s*[=+\-@]|[\t\r])/.test(value) ? `'${value}` : value;
    return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function saveCsv(table: Table): void {
    const lines = [table.columns.map(({ name }) => name), ...table.rows].map(
        (row) => `${row.map(cell).join(",")}\r\n`,
    );
    const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    Object.assign(h("a"), { href, download: "weft.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
