// A still piece of the timeline, for other views.
import type { Task } from "../client";
import { h, responsive, styled } from "../dom";
import type { Range } from "../numbers";
import { currentTheme, GREEN, ORANGE } from "../theme";
import { askTimeline, type Trace } from "../trace";
import { showTip } from "../widgets/tooltip";
import { Brush } from "./brush";
import { heightOf, type Shape } from "./layout";
import { hitThread, paintThread } from "./tracks";
import { timeAt } from "./zoom";

const PIXELS = 600;
const SHAPE: Shape = { depth: 2, counters: 0 };
const ROW_HEIGHT = heightOf(SHAPE);

export const STATE_KEY = [
    { name: "running", colour: GREEN },
    { name: "waiting for a core", colour: ORANGE },
    { name: "in a wait", colour: "var(--wait)" },
];

export async function excerpt(
    trace: Trace,
    range: Range,
    threads: number[],
    markedTime: number,
    task: Task,
): Promise<HTMLElement> {
    const { rows, names } = await askTimeline(range, PIXELS, threads, task);
    const tracks = threads
        .flatMap((id) => rows.filter(({ thread }) => thread === id))
        .map((row) => ({ row, names }));
    const draw = (width: number): HTMLElement => {
        const canvas = h("canvas");
        const brush = new Brush(canvas, width, tracks.length * ROW_HEIGHT, range, currentTheme());
        tracks.forEach((track, i) => paintThread(brush, trace, track, i * ROW_HEIGHT, SHAPE));
        brush.stretch(markedTime, markedTime, 0, brush.height, brush.theme.text);
        canvas.addEventListener("pointermove", (event) => {
            const track = tracks[Math.floor(event.offsetY / ROW_HEIGHT)];
            const slack = (range[1] - range[0]) / width;
            showTip(
                event,
                track &&
                    hitThread(
                        track,
                        SHAPE,
                        timeAt(range, event.offsetX / width),
                        slack,
                        event.offsetY % ROW_HEIGHT,
                    ).text,
            );
        });
        return canvas;
    };
    const labels = tracks.map(({ row }) =>
        styled(h("div", "name", trace.threadName(row.thread)), { height: `${ROW_HEIGHT}px` }),
    );
    return h("div", "excerpt", h("div", "", ...labels), responsive(draw));
}
