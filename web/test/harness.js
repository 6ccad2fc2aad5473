// Records the subject, serves its traces on loopback, and opens them in the Chromium on PATH (or in CHROMIUM).
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BUILD = resolve(ROOT, process.env.WEFT_BUILD ?? "build");
const WEFT = join(BUILD, "bin/weft");
const OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
];

export const scratch = mkdtempSync(join(tmpdir(), "weft-viewer-"));
const servers = [];
let browser;

export function weft(...args) {
    return execFileSync(WEFT, args, { cwd: scratch, encoding: "utf8", stdio: "pipe" });
}

function findChromium() {
    const onPath = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium"));
    return (
        process.env.CHROMIUM ?? onPath.find(existsSync) ?? assert.fail("Install chromium, or set CHROMIUM.")
    );
}

export async function start() {
    const library = join(BUILD, "lib");
    execFileSync("cc", [
        "-g",
        "-pthread",
        `-I${ROOT}/include`,
        join(ROOT, "web/test/subject.c"),
        `-L${library}`,
        `-Wl,-rpath,${library}`,
        "-lweft",
        "-o",
        join(scratch, "subject"),
    ]);
    browser = await chromium.launch({ executablePath: findChromium(), args: OFFLINE_FLAGS });
}

export async function stop() {
    await browser?.close();
    for (const server of servers) server.kill();
    rmSync(scratch, { recursive: true });
}

/** Returns the viewer's URL. */
export async function recordAndServe(trace, ...args) {
    weft("record", "-o", trace, "--", "./subject", ...args);
    const server = spawn(WEFT, ["view", trace, "--no-open"], {
        cwd: scratch,
        stdio: ["ignore", "pipe", "ignore"],
    });
    servers.push(server);
    for await (const line of createInterface(server.stdout))
        if (line.includes("http://")) return /http:\S+/.exec(line)[0];
    assert.fail("weft view printed no URL");
}

/** Runs `steps` on a new page, and fails if the page throws, opens an alert or asks anyone else for anything. */
export async function visit(url, steps) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, colorScheme: "light" });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => {
        faults.push("an alert");
        void dialog.dismiss();
    });
    page.on("request", (request) => {
        if (!request.url().startsWith(url.split("#")[0])) faults.push(`a request for ${request.url()}`);
    });
    try {
        await page.goto(url);
        await steps(page);
        assert.deepEqual(faults, []);
    } finally {
        await page.close();
    }
}

export async function settled(page) {
    await page.locator(".pending").first().waitFor({ state: "detached" });
}

/** Waits until the URL's `key` holds something other than `before`, and returns its numbers. */
export async function changed(page, key, before = []) {
    const read = (url) => new URLSearchParams(url.hash.slice(1)).get(key) ?? "";
    await page.waitForURL((url) => read(url) !== before.join(","));
    return read(new URL(page.url())).split(",").filter(Boolean).map(Number);
}
