// The first screen: the verdict, where the cores went, and what to fix.
import type { Section } from "../api";
import { hasServer, type Task } from "../client";
import { button, card, type Child, fill, h, styled, swatch } from "../dom";
import { capitalised, countText, durationText, shareText } from "../format";
import { navigate, showInTimeline } from "../state";
import { BLUE, GREEN, GREY, ORANGE, PURPLE, RED, seriesColour } from "../theme";
import type { Trace, View } from "../trace";
import { loading } from "../widgets/loading";
import { askSection, sectionView, sentences, tableOf, valueOf } from "../widgets/section";
import { type Fields, records } from "../widgets/table";
import { tipped } from "../widgets/tooltip";

const USES: Partial<Record<string, [colour: string, meaning: string]>> = {
    "useful work": [GREEN, "running the program's own code"],
    "serial code": [seriesColour(7), "idle while one thread worked alone"],
    imbalance: [seriesColour(6), "idle while the slowest thread finished"],
    locks: [RED, "idle while threads queued for a lock"],
    communication: [BLUE, "idle while threads waited for each other's data"],
    "I/O": [seriesColour(4), "idle while threads waited for files or the network"],
    "starting and ending MPI": [seriesColour(9), "launching the ranks, and winding them up"],
    "waiting for a CPU": [ORANGE, "threads were ready, but something else had the core"],
    "Weft itself": [PURPLE, "the cost of tracing"],
    "unseen waits": [seriesColour(8), "threads were off the core, and the trace does not say why"],
    "too few threads": [GREY, "there was no thread to put on them"],
    idle: ["var(--wait)", "there was nothing to do"],
};

const TRUST: Partial<Record<string, [colour: string, text: string]>> = {
    good: [GREEN, "These figures can be trusted"],
    suspect: [ORANGE, "Treat these figures with care"],
    invalid: [RED, "These figures cannot be trusted"],
};

/** The tabs that show report sections under another name. */
const TAB_OF_SECTION: Partial<Record<string, string>> = {
    waits: "locks",
    path: "locks",
    findings: "cpu",
    mpi: "messages",
};

const RECORD_SCHEMA = "sddf.";
const LAST_MOMENTS_NS = 1e8;

function figure(value: string, meaning: string): HTMLElement {
    return h("div", "figure", h("b", "", value), h("span", "hint", meaning));
}

function tally(count: number, noun: string): HTMLElement {
    return figure(countText(count), count === 1 ? noun : `${noun}s`);
}

function trustBadge(section: Section): Child {
    const [colour, text] = TRUST[String(valueOf(section, "verdict"))] ?? [GREY, "Trust is unknown"];
    const reasons = valueOf(section, "reasons");
    return h(
        "p",
        "",
        button(h("span", "", swatch(colour), text), () => navigate({ view: "trust" }), "badge"),
        reasons !== null && h("span", "hint", ` ${capitalised(String(reasons))}`),
    );
}

function coreUses(section: Section): HTMLElement {
    const uses = records(tableOf(section, "cores"))
        .map(({ use, share, time }) => {
            const [colour, meaning] = USES[String(use)] ?? [GREY, ""];
            return {
                name: capitalised(String(use)),
                share: Number(share),
                time: durationText(Number(time)),
                colour,
                meaning,
            };
        })
        .filter(({ share }, i) => i === 0 || share >= 0.001);
    uses.push(...uses.splice(1).sort((a, b) => b.share - a.share));
    return card(
        "Where the cores went",
        h(
            "div",
            "uses",
            ...uses.map(({ name, share, time, colour }) =>
                tipped(
                    styled(h("i"), { flexGrow: String(share * 100), background: colour }),
                    `${name}\n${shareText(share)}, ${time} of core time`,
                ),
            ),
        ),
        h(
            "div",
            "use-list",
            ...uses.flatMap(({ name, share, colour, meaning }) => [
                h("b", "number", shareText(share)),
                h("span", "", swatch(colour), name, h("span", "hint", meaning && ` · ${meaning}`)),
            ]),
        ),
    );
}

function findingCard(trace: Trace, finding: Fields, index: number): HTMLElement {
    const text = (key: string): string => String(finding[key] ?? "");
    const [from, to] = [Number(finding.from), Number(finding.to)];
    const showEvidence = (): void =>
        showInTimeline(to > from ? [from, to] : trace.selectedRange(), Number(finding.thread), {
            caption: text("evidence"),
        });
    return h(
        "article",
        "finding",
        h("span", "rank", String(index + 1)),
        h(
            "div",
            "",
            h(
                "div",
                "bar",
                h(
                    "h3",
                    "grows",
                    `${capitalised(text("kind").replace(/-io$/, "-I/O").replaceAll("-", " "))}: `,
                    h("code", "", text("subject")),
                ),
                Number(finding.cost) > 0 &&
                    h("span", "cost", `costs about ${durationText(Number(finding.cost))}`),
            ),
            h("p", "", text("evidence")),
            h("p", "", h("b", "", "What to do: "), text("remedy")),
            h(
                "div",
                "bar",
                button("Show it in the timeline", showEvidence, "primary"),
                button("Details", () =>
                    navigate({ view: TAB_OF_SECTION[text("section")] ?? text("section") }),
                ),
            ),
        ),
    );
}

function findingsCard(trace: Trace, section: Section): HTMLElement {
    const findings = records(tableOf(section, "findings"));
    if (findings.length > 0)
        return card(
            "What to fix, costliest first",
            ...findings.map((finding, i) => findingCard(trace, finding, i)),
        );
    return card(
        "Nothing stands out",
        ...sentences(section).slice(1),
        h(
            "div",
            "bar",
            button("See where the time went", () => navigate({ view: "profile" }), "primary"),
        ),
    );
}

/** Null unless a crash or the like ended the run. */
async function oddEnding(trace: Trace, task: Task): Promise<Section | null> {
    const section = trace.isGrowing ? null : await askSection("ending", task);
    return section && valueOf(section, "matters") ? section : null;
}

function endingCard(section: Section): Child {
    const end = Number(valueOf(section, "time"));
    const showEnd = (): void => showInTimeline([Math.max(end - LAST_MOMENTS_NS, 0), end]);
    const element = card(
        "What each thread was doing",
        ...sentences(section).slice(1),
        h("div", "bar", button("Show its last moments", showEnd, "primary")),
    );
    element.classList.add("alarming");
    return element;
}

/** A program with deadlines is judged by them, and not by how busy it kept the cores. */
function verdictParts(section: Section): Child[] {
    const miss = records(tableOf(section, "findings")).find(({ kind }) => kind === "deadline-miss");
    const clauses = String(valueOf(section, "verdict") ?? "").split("; ");
    const headline = miss
        ? `${miss.subject ?? "A task"} missed its deadline`
        : capitalised(clauses.shift() ?? "");
    return [headline, h("small", "", capitalised(clauses.join("; ")))];
}

/** The first screen of a file that has records and no events, as the SDDF modules write them. */
function tablesPage(file: string, names: string[]): HTMLElement {
    const open = (name: string): HTMLElement =>
        button(
            name.slice(RECORD_SCHEMA.length),
            () => navigate({ view: "sql", sql: `SELECT * FROM ${name}`, plot: [] }),
            "badge",
        );
    return h(
        "div",
        "page",
        h(
            "section",
            "hero",
            h("code", "command", file),
            h("h1", "", "This file holds tables, and no thread's events"),
        ),
        card("Open a table to query or plot it", h("div", "bar", ...names.map(open))),
    );
}

export const overviewView: View = (trace, signal) => {
    const { command, file, duration, threads, cpus, events, tables } = trace.info;
    const recordTables = tables.map(({ name }) => name).filter((name) => name.startsWith(RECORD_SCHEMA));
    if (hasServer && threads.length === 0 && recordTables.length > 0) return tablesPage(file, recordTables);
    const verdict = h("h1");
    return h(
        "div",
        "page",
        h(
            "section",
            "hero",
            h("code", "command", command || file),
            verdict,
            h(
                "div",
                "figures",
                figure(durationText(duration), "run time"),
                tally(threads.length, "thread"),
                cpus > 0 && tally(cpus, "core"),
                tally(events, "event"),
            ),
            loading(signal, async (task) => trustBadge(await askSection("trust", task))),
        ),
        loading(signal, async (task) => {
            const section = await oddEnding(trace, task);
            if (!section) return null;
            fill(verdict, sentences(section)[0]?.textContent);
            return endingCard(section);
        }),
        loading(signal, async (task) => {
            const section = await askSection("findings", task);
            const endedWell = !(await oddEnding(trace, task));
            if (endedWell) fill(verdict, ...verdictParts(section));
            const hasFindings = Boolean(tableOf(section, "findings")?.rows.length);
            return [coreUses(section), (endedWell || hasFindings) && findingsCard(trace, section)];
        }),
        sectionView(trace, signal, "summary", "The run"),
    );
};
