/** A file's bytes, and what they hold. */

import { send } from "@/api/client";

export const IMAGES = new Map(
  Object.entries({
    png: "image/png",
    jpg: "image/jpeg",
    jpeg: "image/jpeg",
    gif: "image/gif",
    webp: "image/webp",
    avif: "image/avif",
    bmp: "image/bmp",
    ico: "image/x-icon",
    svg: "image/svg+xml",
  }),
);
export const LARGEST_WHOLE = 20_000_000; // bytes of an image or a PDF

export const extensionOf = (path: string) => /\.(\w+)$/.exec(path)?.[1]?.toLowerCase() ?? "";

export type Content = { bytes: Uint8Array<ArrayBuffer>; cut: boolean };

/** Hangs up after `most` bytes, since a file may be of any size. */
export async function read(url: string, most: number, signal?: AbortSignal): Promise<Content> {
  const { body } = await send(url, { signal, cache: "no-store" });
  const [reader, chunks] = [body?.getReader(), [] as BlobPart[]];
  for (let size = 0; reader && size <= most; ) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value);
    size += value.length;
  }
  await reader?.cancel();
  const all = new Blob(chunks);
  return { bytes: new Uint8Array(await all.slice(0, most).arrayBuffer()), cut: all.size > most };
}

/** UTF-8, UTF-16 with its mark, or else what Windows saves. Null for a binary file. */
export function decode({ bytes, cut }: Content): string | null {
  const wide = { 65534: "utf-16le", 65279: "utf-16be" }[(bytes[0] ?? 0) * 256 + (bytes[1] ?? 0)];
  let text: string;
  try {
    text = new TextDecoder(wide ?? "utf-8", { fatal: true }).decode(bytes, { stream: cut });
  } catch {
    text = new TextDecoder("windows-1252").decode(bytes);
  }
  return text.includes("\0") ? null : text;
}

/** Never a blob's URL: an SVG that is opened from one runs as this site. */
export function dataUrl({ bytes }: Content, path: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(new Blob([bytes], { type: IMAGES.get(extensionOf(path)) }));
  });
}

/** The path that a document at `from` names. Undefined for any other address, and a bare `#part`. */
export function pathFrom(from: string, address: string): string | undefined {
  if (!/^[^#?]/.test(address)) return;
  const folder = from.split("/").map(encodeURIComponent).join("/");
  const target = URL.parse(address, `sandbox:${folder}`);
  if (target?.protocol !== "sandbox:" || target.host || !target.pathname.startsWith("/")) return;
  const path = target.pathname.replace(/(?<=.)(\/|:\d+(:\d+)?)$/, ""); // a folder's slash, or a line
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

export function imagePath(from: string, src: string): string | undefined {
  const path = pathFrom(from, src);
  return path && IMAGES.has(extensionOf(path)) ? path : undefined;
}

const MOST_IMAGES = 30;
const LARGEST_INSIDE = 5_000_000;

/** A document's own path. For any other that is in reach: its bytes, and the page that shows it. */
export type Home = {
  path: string;
  urlOf: (path: string) => string | undefined;
  pageOf: (path: string) => string | undefined;
};

/** Data URLs for those of a document's images that are beside it. */
export async function imagesOf(
  { path: from, urlOf }: Home,
  sources: string[],
  signal: AbortSignal,
) {
  const found = new Map<string, string>();
  const local = [...new Set(sources)].filter((src) => imagePath(from, src));
  const load = async (src: string) => {
    const path = imagePath(from, src) ?? "";
    const url = urlOf(path);
    const content = url && (await read(url, LARGEST_INSIDE, signal));
    if (content && !content.cut) found.set(src, await dataUrl(content, path));
  };
  await Promise.allSettled(local.slice(0, MOST_IMAGES).map(load));
  return found;
}
