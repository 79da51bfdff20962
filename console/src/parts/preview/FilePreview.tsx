/** A file, shown so that nothing in it runs or fetches. */

import { Box, SegmentedControl } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { FileQuestion } from "lucide-react";
import { lazy, Suspense, useEffect, useMemo, useState } from "react";
import { Code, languageOf } from "@/parts/Code";
import { bytes, count } from "@/parts/format";
import { KnownImages, KnownLinks, Markdown } from "@/parts/Markdown";
import { Empty, Failure, Loading } from "@/parts/states";
import {
  type Content,
  dataUrl,
  decode,
  extensionOf,
  type Home,
  IMAGES,
  imagesOf,
  LARGEST_WHOLE,
  pathFrom,
  read,
} from "./content";
import { parseCsv } from "./csv";
import { inert } from "./html";
import css from "./preview.module.css";

const Pdf = lazy(() => import("./Pdf"));

const LONGEST_TEXT = 300_000; // bytes
const [MOST_ROWS, MOST_COLUMNS] = [200, 40];
const MARKDOWN_IMAGE =
  /(?:\]\(|^ {0,3}\[[^\]\n]{1,200}\]: *)(?:<([^\n<>]{1,500})>|((?:[^\s()<>]|\([^\s()]{0,50}\)){1,500}))/gm;

type File = {
  url: string;
  name: string;
  size: number;
  /** It is fetched again when this or its size changes. */
  version?: string;
  /** Without it, a document has only the images that are inside it, and no links to files. */
  home?: Home;
};
type Kind = "image" | "svg" | "pdf" | "html" | "markdown" | "table" | "text";
type Shown = Content & { text: string | null; images: Map<string, string> };

function kindOf(path: string): Kind {
  const extension = extensionOf(path);
  if (extension === "svg" || extension === "pdf") return extension;
  if (/^html?$/.test(extension)) return "html";
  if (/^(md|markdown)$/.test(extension)) return "markdown";
  if (/^[ct]sv$/.test(extension)) return "table";
  return IMAGES.has(extension) ? "image" : "text";
}

/** Whether it can name other files. */
export const isDocument = (name: string) => /markdown|html/.test(kindOf(name));

/** Markdown's parser escapes spaces and what is not ASCII. */
const asParsed = (src: string) => src.replace(/[^!-~]+/gu, encodeURI);

async function load({ url, name, home }: File, kind: Kind, signal: AbortSignal): Promise<Shown> {
  const isText = kind === "text" || kind === "table" || kind === "markdown";
  const content = await read(url, isText ? LONGEST_TEXT : LARGEST_WHOLE, signal);
  const inside = async (sources: string[]) =>
    home ? imagesOf(home, sources, signal) : new Map<string, string>();
  let text = isText || kind === "html" ? decode(content) : null;
  let images = new Map<string, string>();
  if (kind === "html") text &&= await inert(text, inside);
  if (kind === "image" || kind === "svg") images.set(name, await dataUrl(content, name));
  if (kind === "markdown" && text) {
    images = await inside(
      [...text.matchAll(MARKDOWN_IMAGE)].map(([, a, b]) => asParsed(a ?? b ?? "")),
    );
  }
  return { ...content, text, images };
}

export const Unshown = ({ why }: { why: string }) => (
  <Empty icon={FileQuestion} title="No preview" text={why} />
);

/** It fills a flex column. Give it a `key` for each file. */
export function FilePreview(file: File) {
  const [view, setView] = useState("preview");
  const natural = kindOf(file.name);
  const kind = view === "source" ? "text" : natural;
  if (file.size === 0) return <Unshown why="This file is empty." />;
  const tooLarge = /image|svg|pdf|html/.test(kind) && file.size > LARGEST_WHOLE;
  return (
    <>
      {/svg|html|markdown|table/.test(natural) && (
        <div className={css.views}>
          <SegmentedControl
            size="xs"
            aria-label="View"
            value={view}
            onChange={setView}
            data={[
              { value: "preview", label: "Preview" },
              { value: "source", label: "Source" },
            ]}
          />
          {kind === "html" && <span className={css.note}>Without scripts or links</span>}
        </div>
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <section className={css.preview} aria-label="Contents" tabIndex={0}>
        {tooLarge ? (
          <Unshown why={`It is over ${bytes(LARGEST_WHOLE)}. Download it to open it.`} />
        ) : (
          <Contents key={kind} file={file} kind={kind} />
        )}
      </section>
    </>
  );
}

function Contents({ file, kind }: { file: File; kind: Kind }) {
  const { url, name, size, version, home } = file;
  const pageOf = (href: string) => {
    const path = home && pathFrom(home.path, href);
    return path && home?.pageOf(path);
  };
  const { data, error, refetch } = useQuery({
    queryKey: [url, kind, size, version],
    queryFn: ({ signal }) => load(file, kind, signal),
    placeholderData: keepPreviousData,
    structuralSharing: false,
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
  if (error) {
    return (
      <Box p="sm">
        <Failure error={error} retry={refetch} />
      </Box>
    );
  }
  if (!data) return <Loading />;
  const { text, cut, images } = data;
  if (kind === "image" || kind === "svg") return <Picture src={images.get(name)} name={name} />;
  if (kind === "pdf") {
    return (
      <Suspense fallback={<Loading />}>
        <Pdf bytes={data.bytes} />
      </Suspense>
    );
  }
  if (text === null) return <Unshown why="This is a binary file. Download it to open it." />;
  if (kind === "html") return <Frame html={text} name={name} />;
  return (
    <>
      {kind === "table" && <Table text={text} tabs={extensionOf(name) === "tsv"} cut={cut} />}
      {kind === "text" && (
        <Code code={text.replace(/\r?\n$/, "")} language={languageOf(name)} bare />
      )}
      {kind === "markdown" && (
        <Box px="md" py="sm">
          <KnownImages value={images}>
            <KnownLinks value={{ get: pageOf }}>
              <Markdown text={text} />
            </KnownLinks>
          </KnownImages>
        </Box>
      )}
      {cut && kind !== "table" && (
        <p className={css.note}>
          These are the first {bytes(LONGEST_TEXT)}. Download it for the rest.
        </p>
      )}
    </>
  );
}

/** As an image, an SVG has no scripts and loads nothing. */
function Picture({ src, name }: { src?: string; name: string }) {
  const [broken, setBroken] = useState<string>();
  if (broken === src) return <Unshown why="The browser cannot read this image." />;
  return <img className={css.picture} src={src} alt={name} onError={() => setBroken(src)} />;
}

function Frame({ html, name }: { html: string; name: string }) {
  const [src, setSrc] = useState<string>();
  useEffect(() => {
    const made = URL.createObjectURL(new Blob([html], { type: "text/html" }));
    setSrc(made);
    return () => URL.revokeObjectURL(made);
  }, [html]);
  return src && <iframe key={src} className={css.frame} sandbox="" src={src} title={name} />;
}

function Table({ text, tabs, cut }: { text: string; tabs: boolean; cut: boolean }) {
  const [head = [], ...rest] = useMemo(
    () => parseCsv(text, MOST_ROWS + 2, tabs ? "\t" : undefined),
    [text, tabs],
  );
  const rows = rest.slice(0, cut ? Math.min(MOST_ROWS, rest.length - 1) : MOST_ROWS);
  const width = Math.max(head.length, ...rows.map((row) => row.length));
  const columns = Array.from({ length: Math.min(width, MOST_COLUMNS) }, (_, index) => {
    const isNumber = (row: string[]) => /^[-+$€£]?[\d.,]*%?$/.test(row[index] ?? "");
    return { textAlign: rows.every(isNumber) ? "right" : "left" } as const;
  });
  return (
    <>
      <table className={css.table}>
        <thead>
          <tr>
            {columns.map((style, index) => (
              <th key={index} style={style}>
                {head[index]}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, line) => (
            <tr key={line}>
              {columns.map((style, index) => (
                <td key={index} style={style}>
                  {row[index]}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {(rows.length < rest.length || width > MOST_COLUMNS) && (
        <p className={css.note}>
          These are the first {count(rows.length)} rows
          {width > MOST_COLUMNS && ` and ${MOST_COLUMNS} columns`}. Download it for the rest.
        </p>
      )}
    </>
  );
}
