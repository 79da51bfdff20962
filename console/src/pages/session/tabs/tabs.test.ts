import { expect, test } from "vitest";
import { decode, imagePath, pathFrom } from "@/parts/preview/content";
import { parseCsv } from "@/parts/preview/csv";
import { layOut, type Step, sumUp } from "./timeline/layout";

function seeded(seed: number) {
  return (below: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
}

test("a table that is written as a spreadsheet does is read back", () => {
  const pick = seeded(7);
  const several = <T>(n: number, make: () => T) => Array.from({ length: n }, make);
  for (let run = 0; run < 300; run++) {
    const [separator = "", newline = ""] = [",;\t"[pick(3)], ["\n", "\r\n", "\r"][pick(3)]];
    const cell = () => several(pick(5), () => 'aé ,;\t"\r\n'[pick(9)]).join("");
    const width = 2 + pick(3);
    const rows = several(1 + pick(4), () => several(width, cell));
    const quote = (text: string) =>
      /[,;\t"\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    const text = rows.map((row) => row.map(quote).join(separator)).join(newline);
    expect(parseCsv(text + newline.repeat(pick(2)), 10)).toEqual(rows);
    expect(parseCsv(text, 1)).toEqual(rows.slice(0, 1));
  }
});

test("text is read as people save it", () => {
  const read = (bytes: number[], cut = false) => decode({ bytes: new Uint8Array(bytes), cut });
  const saved = [
    [0xc3, 0xa9],
    [0xef, 0xbb, 0xbf, 0xc3, 0xa9],
    [0xff, 0xfe, 0xe9, 0],
    [0xfe, 0xff, 0, 0xe9],
    [0xe9],
  ];
  for (const bytes of saved) expect(read(bytes)).toBe("é");
  expect(read([0xc3, 0xa9, 0xc3], true)).toBe("é");
  expect(read([0x50, 0, 1])).toBeNull();
});

test("a document's images are looked for only in the sandbox", () => {
  const from = "/workspace/a #1/report.md";
  expect(imagePath(from, "my%20chart.PNG?v=2")).toBe("/workspace/a #1/my chart.PNG");
  expect(imagePath(from, "../b.svg")).toBe("/workspace/b.svg");
  for (const src of [
    "//host/a.png",
    "https://host/a.png",
    "data:a.png",
    "a.txt",
    "a.constructor",
  ]) {
    expect(imagePath(from, src)).toBeUndefined();
  }
});

test("a document's links name files only in the sandbox", () => {
  const to = (href: string) => pathFrom("/workspace/docs/a.md", href);
  expect(to("b.md#top")).toBe("/workspace/docs/b.md");
  expect(to("../src/")).toBe("/workspace/src");
  expect(to("../src/a.py:12:3")).toBe("/workspace/src/a.py");
  expect(to("sandbox:/mnt/session/outputs/100%.md")).toBe("/mnt/session/outputs/100%.md");
  for (const href of ["", "#top", "?a", "//host/a", "javascript:alert(1)", "sandbox:a"])
    expect(to(href)).toBeUndefined();
});

test("a timeline leaves out waits, and keeps calls that overlap side by side", () => {
  const step = (id: string, kind: Step["kind"], at: number, seconds: number | null): Step => {
    const started_at = new Date(at * 1000).toISOString();
    return {
      id,
      kind,
      name: kind,
      subject: "",
      thread: "main",
      started_at,
      seconds,
      failed: id === "c",
    };
  };
  const steps = [
    step("first", "message", 0, null),
    step("a", "model", 1, 2),
    step("c", "tool", 3601, 1),
    step("b", "tool", 3600, 6),
    step("second", "message", 4000, null),
  ];
  const lines = layOut(steps).flat();
  expect(lines.map(({ step, from, width }) => [step.id, from, width])).toEqual([
    ["second", 0, 0],
    ["first", 0, 0],
    ["a", 0, 2 / 8],
    ["b", 2 / 8, 6 / 8],
    ["c", 3 / 8, 1 / 8],
  ]);
  expect(lines[1]?.total).toBe(8);
  expect(sumUp(steps, "tool")).toEqual([
    { name: "tool", calls: 2, failed: 1, seconds: 7, longest: 6 },
  ]);
});
