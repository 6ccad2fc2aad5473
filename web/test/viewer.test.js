import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import {
    changed,
    painted,
    press,
    recordAndServe,
    scratch,
    serve,
    settled,
    shows,
    start,
    startRecording,
    stop,
    visit,
    weft,
} from "./harness.js";

const MARKUP = "</script><img src=x onerror=alert(1)>";
const WAITER = "<img src=x>";
const CROWD = 10000;

const rows = (sql) => JSON.parse(weft("query", "small.weft", sql, "--format", "json"));

async function drag(page, [fromX, fromY], [toX, toY]) {
    await page.mouse.move(fromX, fromY);
    await page.mouse.down();
    await page.mouse.move(toX, toY, { steps: 2 });
    await page.mouse.up();
}

/** Opens each tab, and returns their names. */
async function tour(page) {
    await page.locator(".hero").waitFor();
    const tabs = await page.locator("nav button").allTextContents();
    for (const tab of tabs) {
        await press(page, tab);
        await settled(page);
        assert.deepEqual(await page.locator(".failure").allTextContents(), [], tab);
        assert.equal(await page.locator("img").count(), 0, tab);
        await page.locator("main .card, main .label").first().waitFor();
    }
    return tabs;
}

describe("the viewer", { concurrency: 3 }, () => {
    let url;
    before(async () => {
        await start();
        url = await recordAndServe("small.weft");
    });
    after(stop);

    test("every view opens, and names that look like markup stay text", () =>
        visit(url, async (page) => {
            assert.equal((await tour(page)).length, 11);
            await press(page, "Profile");
            await shows(page, ".flame button", MARKUP);
            await press(page, "Log");
            await shows(page, ".log-line", `cycle 3 ${MARKUP}`);
            await press(page, "Communication");
            await shows(page, ".matrix tbody th", WAITER);
        }));

    test("a finding leads to its evidence, and Back returns", () =>
        visit(url, async (page) => {
            await shows(page, "h1", "did useful work");
            await page
                .locator(".finding", { hasText: "Deadline miss" })
                .getByText("Show it in the timeline")
                .click();
            const [from, to] = await changed(page, "zoom");
            const late = rows("SELECT deadline FROM jobs WHERE missed");
            assert.ok(late.some(({ deadline }) => from < deadline && deadline < to));
            await shows(page, ".caption", "missed its deadline");
            await shows(page, ".details h2", "holder at");
            await page.goBack();
            await page.locator(".hero").waitFor();
        }));

    test("a crash comes first, but a recording that was only bounded starts on its verdict", async () => {
        assert.throws(() => weft("record", "-o", "crash.weft", "--", "sh", "-c", "kill -SEGV $$"));
        await visit((await serve("crash.weft")).url, (page) => shows(page, "h1", "SIGSEGV"));
        weft("record", "--duration", "50ms", "-o", "bounded.weft", "--", "sleep", "0.3");
        await visit((await serve("bounded.weft")).url, async (page) => {
            await shows(page, "h1", "useful work");
            assert.equal(await page.locator(".alarming").count(), 0);
        });
    });

    test("small transfers are named as such, and those of a device are charted too", async () => {
        weft("record", "-o", "dd.weft", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=100000");
        await visit((await serve("dd.weft")).url, async (page) => {
            await shows(page, ".finding h3", "Small I/O: /dev/");
            await press(page, "I/O");
            await shows(page, ".card:has-text('The slowest calls') td", "/dev/");
            await shows(page, ".card h2", "Reading and writing files");
        });
    });

    test("the wheel, keys and dragging move the timeline, and a reload keeps its place", () =>
        visit(`${url}#view=timeline&zoom=100000000,300000000`, async (page) => {
            await shows(page, ".label", "holder");
            await page.mouse.move(700, 500);
            await page.mouse.wheel(0, -300);
            const zoomed = await changed(page, "zoom", [1e8, 3e8]);
            assert.ok(zoomed[0] > 1e8 && zoomed[1] < 3e8);
            await page.keyboard.press("d");
            const right = await changed(page, "zoom", zoomed);
            assert.ok(right[0] > zoomed[0]);
            await drag(page, [600, 500], [800, 500]);
            assert.ok((await changed(page, "zoom", right))[0] < right[0]);
            const request = page.waitForRequest(/api\/timeline.*from=[1-9]/);
            await page.reload();
            assert.ok(Number(new URL((await request).url()).searchParams.get("to")) < 3e8);
        }));

    test("a click on a wait names who ended it, and leads there", () => {
        const [wait] = rows("SELECT * FROM waits WHERE object = 'ledger_lock'");
        return visit(`${url}#view=timeline&zoom=${wait.start},${wait.start + wait.dur}`, async (page) => {
            await page.waitForLoadState("networkidle");
            const row = await page.locator(".label", { hasText: WAITER }).boundingBox();
            await page.mouse.click(700, row.y + row.height / 2);
            await shows(page, ".chain li", "for ledger_lock, ended by holder");
            const focus = await changed(page, "focus");
            await page.locator(".cause").first().click();
            assert.deepEqual(await changed(page, "focus", focus), [wait.released_by, wait.released_at]);
        });
    });

    test("a few threads get taller rows where the window has room, with their priority under the name", async () => {
        weft("record", "-o", "nice.weft", "--", "nice", "-n", "19", "./subject");
        await visit(
            `${(await serve("nice.weft")).url}#view=timeline&zoom=100000000,300000000`,
            async (page) => {
                const label = page.locator(".label", { hasText: WAITER });
                if (
                    weft("query", "nice.weft", "SELECT policy FROM priorities WHERE priority = 19").includes(
                        "normal",
                    )
                )
                    await shows(page, ".label .priority", "nice 19");
                await page.waitForLoadState("networkidle");
                const { height } = await label.boundingBox();
                await page.setViewportSize({ width: 1280, height: 450 });
                await page.waitForFunction(
                    (before) => [...document.querySelectorAll(".label.thread")].at(-1).offsetHeight < before,
                    height,
                );
            },
        );
    });

    test("tables name threads as the timeline does, and leave out what a picture has shown", () =>
        visit(url, async (page) => {
            const threads = page.locator(".card", { has: page.getByRole("heading", { name: "Threads" }) });
            await threads.waitFor();
            assert.deepEqual(await threads.locator("th").allTextContents(), [
                "thread",
                "mostly",
                "CPU time",
                "duration",
                "in calls",
            ]);
            await press(page, "Cores");
            await shows(page, "h2", "The scheduler");
            assert.doesNotMatch(await page.locator("main").textContent(), /a character/);
        }));

    test("search steps through the matches in both directions", () =>
        visit(`${url}#view=timeline`, async (page) => {
            const search = page.getByLabel("Search spans and notes");
            await search.fill("cycle ");
            for (const [key, note] of [
                ["Enter", "cycle 0"],
                ["Enter", "cycle 1"],
                ["Shift+Enter", "cycle 0"],
            ]) {
                const [{ time }] = rows(`SELECT time FROM notes WHERE text LIKE '${note}%'`);
                await search.press(key);
                await page.waitForURL(new RegExp(`focus=\\d+,${time}`));
            }
            await search.fill("no such thing");
            await search.press("Enter");
            await shows(page, ".status", "No match");
        }));

    test("a selected range and thread get statistics, and narrow the other views", () =>
        visit(`${url}#view=timeline`, async (page) => {
            await shows(page, ".label", "holder");
            const ruler = await page.locator(".ruler").boundingBox();
            await drag(page, [ruler.x + 200, ruler.y + 10], [ruler.x + 400, ruler.y + 10]);
            await shows(page, ".details td", "pthread_mutex_lock");
            await shows(page, ".details td", "ledger_lock");
            await shows(page, ".share-list", "holder");
            await press(page, WAITER);
            await press(page, "Profile");
            await shows(page, ".flame button", MARKUP);
            assert.equal(await page.locator(".flame button", { hasText: /=1\+1|tick/ }).count(), 0);
            await page.keyboard.press("Escape");
            await shows(page, ".flame button", "tick");
        }));

    test("late cycles are drawn, with the worst beside a typical one", () =>
        visit(`${url}#view=realtime`, async (page) => {
            const [{ late }] = rows("SELECT sum(missed) AS late FROM jobs WHERE name = 'tick'");
            await shows(page, "select", `tick: 10 cycles, ${late} late`);
            await page.locator(".excerpt canvas").nth(1).waitFor();
            // The other thread had ended by then, so it has no part in either cycle.
            assert.deepEqual(await page.locator(".excerpt .name").allTextContents(), ["holder", "holder"]);
            const cycles = page.locator(".plot[aria-label='response time by release'] rect");
            await cycles.first().waitFor();
            assert.equal(await cycles.count(), 10);
        }));

    test("SQL results are sorted, plotted and saved, with formulas as text", () =>
        visit(`${url}#view=sql`, async (page) => {
            await page
                .getByLabel("SQL")
                .fill(`SELECT '=1+1' AS a, -1 AS x, 5 AS y UNION ALL SELECT 'b,"c"', 2, 7`);
            await press(page, "Run");
            await press(page, "y");
            assert.equal(await page.locator(".data td").first().textContent(), 'b,"c"');
            const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Save CSV")]);
            assert.equal(
                readFileSync(await download.path(), "utf8"),
                `a,x,y\r\n"b,""c""",2,7\r\n'=1+1,-1,5\r\n`,
            );
            const marks = {
                Bars: ".bars i",
                Lines: "polyline",
                Scatter: "circle",
                Histogram: "rect",
                Matrix: "td[style]",
            };
            for (const [form, selector] of Object.entries(marks)) {
                await press(page, form);
                await page.locator(`.result ${selector}`).first().waitFor({ state: "attached" });
                assert.equal(await page.locator(`.result ${selector}`).count(), 2, form);
            }
            await page.getByLabel("SQL").fill("SELECT * FROM nowhere");
            await press(page, "Run");
            await shows(page, ".failure", "nowhere");
        }));

    test("a plot takes the columns that are picked, and its address brings it back", () =>
        visit(
            `${url}#view=sql&sql=${encodeURIComponent("SELECT 1 AS id, 'x' AS kind, 20 AS size, 3 AS tag")}`,
            async (page) => {
                await press(page, "Bars");
                await shows(page, ".bars", /^13$/);
                await page.getByLabel("Label").selectOption("kind");
                await page.getByLabel("Value").selectOption("size");
                await page.waitForURL(/plot=bars,1,2/);
                await page.reload();
                await shows(page, ".bars", /^x20$/);
            },
        ));

    test("every tab is in sight in a narrow window", () =>
        visit(url, async (page) => {
            await page.setViewportSize({ width: 800, height: 600 });
            await shows(page, "header", "Corrected");
            const nav = await page.locator("nav").boundingBox();
            const last = await page.locator("nav button").last().boundingBox();
            assert.ok(last.x + last.width <= nav.x + nav.width);
        }));

    test("the threads of an imported rank keep their names and messages, and no cores are made up", async () => {
        const traceEvents = ["python", "stream 7"].flatMap((name, i) => [
            { ph: "M", pid: 1, tid: i + 1, name: "thread_name", args: { name } },
            { ph: "X", pid: 1, tid: i + 1, name: "work", ts: 100 * i, dur: 50 },
            { ph: "sf"[i], pid: 1, tid: i + 1, name: "launch", cat: "gpu", id: 1, bp: "e", ts: 100 * i + 10 },
        ]);
        writeFileSync(
            join(scratch, "torch.json"),
            JSON.stringify({ distributedInfo: { rank: 3 }, traceEvents }),
        );
        await visit((await serve("torch.json")).url, async (page) => {
            await tour(page);
            await press(page, "Overview");
            await shows(page, ".figures", /2threads\d+events$/);
            await press(page, "Communication");
            await shows(page, ".matrix thead th", "stream 7 of rank 3");
            await press(page, "Timeline");
            await page.getByLabel("Filter threads").fill("nobody");
            await page.locator(".label").first().waitFor({ state: "detached" });
            await page.getByLabel("Filter threads").fill("rank 3");
            await shows(page, ".label", "stream 7");
        });
    });

    test("a file of tables opens on them, and a matrix fits its room", async () => {
        const cells = [...Array(30).keys()].map((i) => `"Load" { ${i % 2}, ${i}, ${i + 1} };;`);
        const descriptor = '#1:\n"Load" {\n int "Node";\n int "Step";\n int "Count";\n};;';
        writeFileSync(join(scratch, "load.sddf"), ["SDDFA", descriptor, ...cells, ""].join("\n"));
        await visit((await serve("load.sddf")).url, async (page) => {
            await press(page, '"Load"');
            await press(page, "Matrix");
            await shows(page, ".matrix thead", "29");
            const room = await page.locator(".result").boundingBox();
            assert.ok((await page.locator(".matrix").boundingBox()).width <= room.width);
        });
    });

    test("a slow analysis shows its progress, and does not hold up the timeline", () =>
        visit(`${url}#view=sql`, async (page) => {
            const json = { pending: true, doing: "Matching waits", progress: 0.4 };
            await page.route(/api\/(section|overlays)/, (route) => route.fulfill({ status: 202, json }));
            await press(page, "Timeline");
            await shows(page, ".status", "Matching waits 40%");
            await shows(page, ".label", "holder");
            await press(page, "Locks");
            await shows(page, ".pending", "Matching waits");
            await page.unrouteAll();
            await shows(page, "td", "ledger_lock");
        }));

    test("the theme outlasts a reload, and help and corrected time open", () =>
        visit(`${url}#clock=corrected`, async (page) => {
            await shows(page, "h1", "did useful work");
            await page.keyboard.press("t");
            await page.reload();
            assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
            await page.keyboard.press("?");
            await shows(page, "dialog", "zoom in and out");
        }));

    test("of ten thousand threads only those in sight are drawn, and a pinned one stays", async () =>
        visit(`${await recordAndServe("crowd.weft", String(CROWD))}#view=timeline`, async (page) => {
            const asked = [];
            page.on("request", (request) =>
                asked.push(new URL(request.url()).searchParams.get("threads") ?? ""),
            );
            await page.getByLabel(/^Pin /).first().click();
            const [pinned] = await changed(page, "pinned");
            const request = page.waitForRequest(new RegExp(`api/timeline.*${CROWD + 1}%2C${pinned}$`));
            await page.mouse.wheel(0, 1e6);
            await request;
            assert.ok((await page.locator(".label").count()) < 40);
            assert.ok(asked.every((threads) => threads.split(",").length < 40));
        }));

    test("the timeline follows a recording, other views catch up when asked, and the end is noticed", async () => {
        const recorder = await startRecording("followed.weft");
        await visit((await serve("followed.weft")).url, async (page) => {
            await shows(page, ".light", "Live");
            recorder.stdin.write("newcomer\n");
            await shows(page, ".label", "newcomer");
            await page.keyboard.press("a");
            await page.locator("button[aria-pressed=false]", { hasText: "Follow" }).waitFor();
            await press(page, "Log");
            await page.getByLabel("Filter, then Enter").fill("heard");
            await page.keyboard.press("Enter");
            await shows(page, ".log-line", "heard newcomer");
            await shows(page, ".live", "This view is of the first");
            recorder.stdin.end("last\n");
            await shows(page, ".log-line", "heard last");
            await page.locator(".live").waitFor({ state: "detached" });
            await shows(page, "header", "Corrected");
        });
    });

    test("the page pauses, steps and resumes the program, and draws the pause", async () => {
        const recorder = await startRecording("steered.weft");
        await visit((await serve("steered.weft")).url, async (page) => {
            await shows(page, ".label", "ticker");
            await press(page, "Pause");
            await shows(page, ".light", "Paused");
            await painted(page, "#e69f00", 1);
            recorder.stdin.write("patient\n");
            await page.getByLabel("Length of a step").fill("soon");
            await press(page, "Step");
            await shows(page, ".live", "must be a duration");
            await page.getByLabel("Length of a step").fill("300 ms");
            await press(page, "Step");
            await shows(page, ".label", "patient");
            await shows(page, ".light", "Paused");
            await press(page, "Snapshot");
            await shows(page, ".live", "saved");
            await page.keyboard.press("p");
            await shows(page, ".light", "Live");
        });
        recorder.stdin.end();
        assert.deepEqual(await once(recorder, "exit"), [0, null]);
    });

    test("when the server is killed the page says so, and the recording goes on", async () => {
        const recorder = await startRecording("orphan.weft");
        const { url: own, server } = await serve("orphan.weft");
        await visit(own, async (page) => {
            await shows(page, ".label", "ticker");
            server.kill("SIGKILL");
            await shows(page, ".live", "does not answer");
        });
        recorder.stdin.end("survivor\n");
        assert.deepEqual(await once(recorder, "exit"), [0, null]);
        assert.match(weft("query", "orphan.weft", "SELECT text FROM notes"), /heard survivor/);
    });

    test("the page of --html works with no server", () => {
        weft("report", "small.weft", "--html", "report.html");
        return visit(pathToFileURL(join(scratch, "report.html")).href, async (page) => {
            assert.ok(!(await tour(page)).includes("SQL"));
            await press(page, "Profile");
            await shows(page, ".flame button", MARKUP);
        });
    });
});
