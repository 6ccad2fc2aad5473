// Charts with two numeric axes.
import type { Unit } from "../api";
import { h, legend, responsive, svg } from "../dom";
import { countText, timeText, valueText } from "../format";
import { extent, multiples, type Range, roundStep, zeros } from "../numbers";
import { BLUE, RED } from "../theme";
import { tipped } from "../widgets/tooltip";

const MARGIN = { left: 64, right: 28, top: 26, bottom: 38 };
const HEIGHT = 250;
const TICK_SPACING = { x: 110, y: 45 };
export const HISTOGRAM_BINS = 40;

export interface Axis {
    title: string;
    unit: Unit;
    range: Range;
}

export interface Scales {
    x: (value: number) => number;
    y: (value: number) => number;
}

export interface Series {
    name: string;
    colour: string;
    points: [x: number, y: number][];
}

export interface Bin {
    range: Range;
    value: number;
    colour?: string;
    tip?: string;
    onClick?: () => void;
}

export function fromZero(values: number[]): Range {
    const [low, high] = extent([0, ...values]);
    return [low, high * 1.05];
}

function widened([low, high]: Range): Range {
    return high > low ? [low, high] : [low, low + 1];
}

function axisTicks({ unit, range }: Axis, count: number): [number, string][] {
    const [low, high] = widened(range);
    const step = Math.max(
        roundStep((high - low) / Math.max(count, 1)),
        unit === "real" || unit === "share" ? 0 : 1,
    );
    return multiples([low, high], step).map((value) => [
        value,
        unit === "time" ? timeText(value, step) : valueText(value, unit),
    ]);
}

export function plot(
    xAxis: Axis,
    yAxis: Axis,
    draw: (scales: Scales) => SVGElement[],
    height = HEIGHT,
): HTMLElement {
    const box = responsive((width) => {
        const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
        const scale =
            ([low, high]: Range, first: number, last: number) =>
            (value: number) =>
                first + ((value - low) / (high - low)) * (last - first);
        const [x, y] = [
            scale(widened(xAxis.range), MARGIN.left, right),
            scale(widened(yAxis.range), bottom, MARGIN.top),
        ];
        const text = (content: string, left: number, top: number, anchor: string): SVGElement =>
            svg("text", { x: left, y: top, "text-anchor": anchor }, content);
        return svg(
            "svg",
            { width, height, class: "plot", role: "img", "aria-label": `${yAxis.title} by ${xAxis.title}` },
            ...axisTicks(yAxis, (bottom - MARGIN.top) / TICK_SPACING.y + 1).flatMap(([value, label]) => [
                svg("line", { x1: MARGIN.left, x2: right, y1: y(value), y2: y(value), class: "grid" }),
                text(label, MARGIN.left - 8, y(value) + 4, "end"),
            ]),
            ...axisTicks(xAxis, width / TICK_SPACING.x).map(([value, label]) =>
                text(label, x(value), bottom + 16, "middle"),
            ),
            text(xAxis.title, right, height - 4, "end"),
            text(yAxis.title, MARGIN.left, 12, "start"),
            svg("g", { class: "marks" }, ...draw({ x, y })),
        );
    });
    box.style.minHeight = `${height}px`;
    return box;
}

export function columns(xAxis: Axis, bins: Bin[], { x, y }: Scales): SVGElement[] {
    return bins
        .filter(({ value }) => value > 0)
        .map(({ range, value, colour, tip, onClick }) => {
            const width = x(range[1]) - x(range[0]);
            const height = Math.max(y(0) - y(value), 1);
            const column = svg("rect", {
                x: x(range[0]),
                y: y(0) - height,
                width: Math.max(width - 1, 1),
                height,
                fill: colour ?? BLUE,
            });
            if (onClick) column.addEventListener("click", onClick);
            column.classList.toggle("clickable", onClick !== undefined);
            return tipped(
                column,
                tip ??
                    `${countText(value)} from ${valueText(range[0], xAxis.unit)} to ${valueText(range[1], xAxis.unit)}`,
            );
        });
}

export function limitLine(title: string, [x1, y1]: Range, [x2, y2]: Range): SVGElement[] {
    return [
        svg("line", { x1, y1, x2, y2, stroke: RED, "stroke-dasharray": "5 4", "stroke-width": 1.5 }),
        svg("text", { x: x2 - 4, y: y2 - 4, "text-anchor": "end" }, title),
    ];
}

export function histogram(
    xAxis: Axis,
    title: string,
    bins: Bin[],
    extra?: (scales: Scales, top: number) => SVGElement[],
): HTMLElement {
    const range = fromZero(bins.map(({ value }) => value));
    return plot(xAxis, { title, unit: "count", range }, (scales) => [
        ...columns(xAxis, bins, scales),
        ...(extra?.(scales, range[1]) ?? []),
    ]);
}

export function binned(values: number[]): Bin[] {
    const [low, high] = widened(extent(values));
    const step = (high - low) / HISTOGRAM_BINS;
    const counts = zeros(HISTOGRAM_BINS);
    for (const value of values) {
        const i = Math.min(Math.floor((value - low) / step), HISTOGRAM_BINS - 1);
        counts[i] = (counts[i] ?? 0) + 1;
    }
    return counts.map((value, i) => ({ range: [low + i * step, low + (i + 1) * step], value }));
}

function pointList(points: Series["points"], { x, y }: Scales): string {
    return points.map(([across, up]) => `${x(across).toFixed(1)},${y(up).toFixed(1)}`).join(" ");
}

export function lines(xAxis: Axis, yAxis: Axis, series: Series[]): HTMLElement {
    const line = ({ name, colour, points }: Series, scales: Scales): SVGElement =>
        tipped(
            svg("polyline", {
                points: pointList(
                    [...points].sort((a, b) => a[0] - b[0]),
                    scales,
                ),
                fill: "none",
                stroke: colour,
                "stroke-width": 2,
            }),
            name,
        );
    return h(
        "div",
        "",
        plot(xAxis, yAxis, (scales) => series.map((one) => line(one, scales))),
        legend(series),
    );
}

export function scatter(xAxis: Axis, yAxis: Axis, series: Series[]): HTMLElement {
    const dots = ({ name, colour, points }: Series, { x, y }: Scales): SVGElement[] =>
        points.map(([across, up]) =>
            tipped(
                svg("circle", { cx: x(across), cy: y(up), r: 3, fill: colour, opacity: 0.7 }),
                `${name}\n${valueText(across, xAxis.unit)}, ${valueText(up, yAxis.unit)}`,
            ),
        );
    return h(
        "div",
        "",
        plot(xAxis, yAxis, (scales) => series.flatMap((one) => dots(one, scales))),
        legend(series),
    );
}

/** Each layer has a value for each of equal parts of the x axis. */
export function stacked(
    xAxis: Axis,
    title: string,
    layers: { name: string; colour: string; values: number[] }[],
): HTMLElement {
    const [from, to] = xAxis.range;
    const steps = (values: number[]): Series["points"] =>
        values.flatMap((value, i) =>
            [i, i + 1].map((edge): Range => [from + (edge / values.length) * (to - from), value]),
        );
    let totals = zeros(layers[0]?.values.length ?? 0);
    const areas = layers.map((layer) => {
        const floor = steps(totals).reverse();
        totals = totals.map((total, i) => total + (layer.values[i] ?? 0));
        return { ...layer, points: [...steps(totals), ...floor] };
    });
    return h(
        "div",
        "",
        plot(xAxis, { title, unit: "real", range: fromZero(totals) }, (scales) =>
            areas.map(({ name, colour, points }) =>
                tipped(svg("polygon", { points: pointList(points, scales), fill: colour }), name),
            ),
        ),
        legend(layers),
    );
}
