// Arithmetic that views share.

export type Range = [from: number, to: number];

export function clamp(value: number, low: number, high: number): number {
    return Math.max(low, Math.min(high, value));
}

export function sum(values: number[]): number {
    return values.reduce((total, value) => total + value, 0);
}

export function extent(values: number[]): Range {
    return [
        values.reduce((a, b) => Math.min(a, b), Infinity),
        values.reduce((a, b) => Math.max(a, b), -Infinity),
    ];
}

/** The least of 1, 2 or 5 times a power of ten that reaches `least`. */
export function roundStep(least: number): number {
    const power = 10 ** Math.floor(Math.log10(least));
    return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export function multiples([from, to]: Range, step: number): number[] {
    const first = Math.ceil(from / step);
    return Array.from(
        { length: clamp(Math.floor(to / step) - first + 1, 0, 1000) },
        (_, i) => (first + i) * step,
    );
}

/** Adds to each of equal bins over `range` the share of it that a stretch covers, times `weight`. */
export function spread(bins: number[], [from, to]: Range, [start, end]: Range, weight: number): void {
    const first = ((start - from) / (to - from)) * bins.length;
    const last = ((end - from) / (to - from)) * bins.length;
    for (let i = Math.max(0, Math.floor(first)); i < Math.min(last, bins.length); i++)
        bins[i] = (bins[i] ?? 0) + weight * (Math.min(last, i + 1) - Math.max(first, i));
}

export function zeros(count: number): number[] {
    return new Array<number>(count).fill(0);
}
