import { ActionIcon, Button, Group, Paper } from "@mantine/core";
import { DownloadIcon, TimerOff } from "lucide-react";
import { type Page, url } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { OUTPUTS, type Output, TRACKED_OUTPUTS } from "@/pages/session/tabs/sandbox";
import { Id } from "@/parts/Copy";
import { Facts } from "@/parts/form";
import { bytes } from "@/parts/format";
import type { Home } from "@/parts/preview/content";
import { FilePreview, isDocument } from "@/parts/preview/FilePreview";
import { Ref } from "@/parts/Ref";
import { SnippetButton, type Usage } from "@/parts/Snippet";
import { Empty, Loading } from "@/parts/states";
import { Time } from "@/parts/Time";
import { useParam } from "@/parts/useParam";

export type Stored = Schemas["StoredFile"];

export const FILES = "/v1/oma/files";
export const isExpired = ({ expires_at: at }: Stored) => !!at && new Date(at) <= new Date();
const contentOf = ({ id }: { id: string }) => `${FILES}/${id}/content`;

export function Download({ file, small }: { file: Stored; small?: boolean }) {
  if (isExpired(file)) return null;
  const link = { component: "a", href: contentOf(file), download: true } as const;
  return small ? (
    <ActionIcon {...link} aria-label={`Download ${file.name}`}>
      <DownloadIcon size={16} />
    </ActionIcon>
  ) : (
    <Button {...link} variant="default" leftSection={<DownloadIcon size={16} />}>
      Download
    </Button>
  );
}

/** The SDK downloads outputs only. An upload is there to be mounted. */
function usageOf(file: Stored): Usage {
  const { id } = file;
  const curl = { path: contentOf(file) };
  if (file.session_id) {
    return {
      python: `data = client.beta.files.download("${id}").read()\nprint(len(data), "bytes")`,
      typescript: `const response = await client.beta.files.download("${id}");
console.log((await response.arrayBuffer()).byteLength, "bytes");`,
      curl,
    };
  }
  return {
    python: `file = client.beta.files.retrieve_metadata("${id}")
# To mount it, put this among a session's resources.
print({"type": "file", "file_id": file.id, "mount_path": file.filename})`,
    typescript: `const file = await client.beta.files.retrieveMetadata("${id}");
// To mount it, put this among a session's resources.
console.log({ type: "file", file_id: file.id, mount_path: file.filename });`,
    curl,
  };
}

export function FilePane({ file }: { file: Stored }) {
  return (
    <>
      <Group justify="space-between" align="flex-start">
        <Facts
          of={{
            Kind: `${file.media_type}, ${bytes(file.size_bytes)}`,
            From: file.session_id && <Ref kind="session" id={file.session_id} />,
            Added: <Time at={file.created_at} />,
            Expires: file.expires_at && <Time at={file.expires_at} />,
            Id: <Id value={file.id} />,
          }}
        />
        <Group gap="xs">
          <SnippetButton {...usageOf(file)} />
          <Download file={file} />
        </Group>
      </Group>
      <Paper withBorder flex={1} mih="12rem" display="flex" style={PREVIEW}>
        {isExpired(file) ? (
          <Empty icon={TimerOff} title="This file has expired" text="Upload it again to use it." />
        ) : (
          <Preview key={file.id} file={file} />
        )}
      </Paper>
    </>
  );
}

/** An output's links and images lead to the other outputs of its session. */
function Preview({ file }: { file: Stored }) {
  const [role] = useParam("role");
  const enabled = !!file.session_id && isDocument(file.name);
  const query = { scope_id: file.session_id, limit: 1000 };
  const outputs = useGet<Page<Output>>("/v1/files", query, { enabled });
  if (enabled && !outputs.isFetchedAfterMount) return <Loading />;
  const at = (path: string) =>
    outputs.data?.data.find(
      ({ filename, downloadable }) =>
        downloadable && [OUTPUTS, TRACKED_OUTPUTS].some((top) => path === `${top}/${filename}`),
    );
  const home: Home = {
    path: `${OUTPUTS}/${file.name}`,
    urlOf(path) {
      const other = at(path);
      return other && contentOf(other);
    },
    pageOf(path) {
      const other = at(path);
      return other && url("/files", { role, file: other.id });
    },
  };
  return <FilePreview url={contentOf(file)} name={file.name} size={file.size_bytes} home={home} />;
}

const PREVIEW = { flexDirection: "column", overflow: "hidden" } as const;
