import { Anchor, Box, FileButton, SegmentedControl } from "@mantine/core";
import { File as FileIcon, FileSymlink, Folder, FolderOpen, RotateCw, Upload } from "lucide-react";
import { type DragEvent, Fragment, useEffect, useRef, useState } from "react";
import { Link } from "react-router";
import { ApiError, api, url } from "@/api/client";
import { refresh, useAction, useList } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { confirm } from "@/parts/confirm";
import { bytes } from "@/parts/format";
import { FilePreview, Unshown } from "@/parts/preview/FilePreview";
import { Empty, Failure, Loading } from "@/parts/states";
import { usePlace, useSession } from "../../store/hooks";
import { FILE_NEWS, useNews } from "../live";
import { Rows, Save, Tool } from "../parts";
import { outputsOf, WORKSPACE } from "../sandbox";
import css from "../tabs.module.css";
import own from "./files.module.css";

type Entry = Schemas["FileEntry"];

const ICONS = { folder: Folder, symlink: FileSymlink, file: FileIcon, other: FileIcon };
const keyOf = (entry: Entry) => entry.path;
const foldersFirst = (a: Entry, b: Entry) =>
  Number(b.type === "folder") - Number(a.type === "folder");
const isMissing = (error: unknown) => error instanceof ApiError && error.status === 404;

export default function Files() {
  const [{ session, path: base, mayWrite }, { file, go, to }] = [useSession(), usePlace()];
  const [path, outputs] = [file || WORKSPACE, outputsOf(session)];
  const root = [outputs, WORKSPACE].find((one) => `${path}/`.startsWith(`${one}/`)) ?? "";
  const list = useList<Entry>(`${base}/files`, { path, limit: 1000 });
  useNews(FILE_NEWS, list.refetch);
  const here = list.error ? undefined : (list.data?.pages[0] as Schemas["FileListing"] | undefined);
  const [isFolder, upload] = [here?.type === "folder", useUpload(path)];
  const [dropping, setDropping] = useState(false);
  const urlOf = (path: string) => url(`${base}/files/content`, { path });
  const takes = mayWrite && isFolder;
  const onDrag = (event: DragEvent) => {
    if (!takes || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation(); // or the message box would attach them
    setDropping(event.type === "dragover");
    if (event.type === "drop") upload.mutate([...event.dataTransfer.files]);
  };

  function body() {
    if (list.isPending) return <Loading />;
    if (!here && !(path === root && isMissing(list.error))) {
      return (
        <Box p="sm">
          <Failure error={list.error} retry={list.refetch} />
        </Box>
      );
    }
    if (here?.type === "other") return <Unshown why="This is a pipe, a socket or a device." />;
    if (here && !isFolder) {
      const file = {
        url: urlOf(path),
        name: here.name,
        size: here.size ?? 0,
        home: { path, urlOf, pageOf: (file: string) => to({ file }) },
      };
      return <FilePreview key={path} {...file} version={here.modified_at} />;
    }
    if (!here || !list.rows.length) {
      const text =
        path === outputs
          ? `The agent leaves finished files in ${outputs}.`
          : takes && "Drop files here to upload them.";
      return (
        <Empty
          icon={FolderOpen}
          title={path === outputs ? "No outputs yet" : "This folder is empty"}
          text={text}
        />
      );
    }
    const draw = ({ path, name, type, size, target }: Entry) => {
      const Icon = ICONS[type];
      return (
        <Link className={css.row} to={to({ file: path })} title={name}>
          <Icon size={14} />
          <span className={css.name}>
            <bdi>{name}</bdi> {target && <small className={css.dim}>→ {target}</small>}
          </span>
          {size != null && <span className={css.end}>{bytes(size)}</span>}
        </Link>
      );
    };
    const more = list.hasNextPage && !list.isFetching && list.fetchNextPage;
    const rows = list.data?.pages.flatMap((page) => page.data.toSorted(foldersFirst)) ?? [];
    return <Rows key={path} label="Folder" rows={rows} keyOf={keyOf} draw={draw} more={more} />;
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the upload button does the same
    <div
      className={css.tab}
      data-dropping={dropping}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
    >
      <div className={css.toolbar}>
        <SegmentedControl
          size="xs"
          mr="auto"
          aria-label="Files in"
          value={root}
          onChange={(file) => go({ file })}
          data={[
            { value: WORKSPACE, label: "Workspace" },
            { value: outputs, label: "Outputs" },
          ]}
        />
        <Tool icon={RotateCw} label="Refresh" onClick={list.refetch} />
        {takes && <Pick busy={upload.isPending} onPick={upload.mutate} />}
        {here && here.type !== "other" && (
          <Save
            href={isFolder ? url(`${base}/files/archive`, { path }) : urlOf(path)}
            label={isFolder ? "Download the folder" : "Download the file"}
          />
        )}
      </div>
      <Crumbs root={root} path={path} size={here?.size} />
      {body()}
    </div>
  );
}

function Pick({ busy, onPick }: { busy: boolean; onPick: (files: File[]) => void }) {
  const reset = useRef<() => void>(null); // so that a file can be picked twice
  const onChange = (files: File[]) => {
    onPick(files);
    reset.current?.();
  };
  return (
    <FileButton
      multiple
      resetRef={reset}
      onChange={onChange}
      inputProps={{ "aria-label": "Files to upload" }}
    >
      {({ onClick }) => <Tool icon={Upload} label="Upload files" busy={busy} onClick={onClick} />}
    </FileButton>
  );
}

function useUpload(folder: string) {
  const { path: base } = useSession();
  async function mayWrite(path: string, name: string): Promise<boolean> {
    try {
      await api.get(`${base}/files`, { path, limit: 1 });
    } catch (error) {
      if (isMissing(error)) return true;
      throw error;
    }
    return confirm({
      title: "Replace this file?",
      text: `${name} is already there.`,
      action: "Replace",
    });
  }
  const refreshed = [`${base}/files`, `${base}/changes`];
  return useAction(async (files: File[]) => {
    for (const file of files) {
      const path = `${folder}/${file.name}`;
      await file
        .slice(0, 1)
        .arrayBuffer()
        .catch(() => {
          throw new Error(`${file.name} cannot be read. To upload a folder, pack it first.`);
        });
      if (!(await mayWrite(path, file.name))) continue;
      await api.post(url(`${base}/files/content`, { path }), file);
      await refresh(...refreshed);
    }
  });
}

function Crumbs({ root, path, size }: { root: string; path: string; size?: number | null }) {
  const { to } = usePlace();
  const names = path.slice(root.length).split("/").filter(Boolean);
  const nav = useRef<HTMLElement>(null);
  const last = useRef(path);
  // The link that led here is gone, and the keyboard's place with it.
  useEffect(() => {
    if (last.current !== path && document.activeElement === document.body) nav.current?.focus();
    last.current = path;
  }, [path]);
  return (
    <nav ref={nav} className={own.crumbs} aria-label="Path" tabIndex={-1}>
      <span>
        {[root, ...names].map((name, index) => (
          <Fragment key={index}>
            {index > 0 && "/"}
            {index === names.length || !name ? (
              <bdi aria-current={index === names.length}>{name}</bdi>
            ) : (
              <Anchor
                component={Link}
                to={to({ file: [root, ...names.slice(0, index)].join("/") })}
                inherit
              >
                <bdi>{name}</bdi>
              </Anchor>
            )}
          </Fragment>
        ))}
      </span>
      {size != null && <span className={css.end}>{bytes(size)}</span>}
    </nav>
  );
}
