import type { Session } from "../store/types";

export const WORKSPACE = "/workspace";

/** On this server, where its files and processes can be seen. */
export const hasSandbox = ({ environment }: Session) => !!environment && !environment.self_hosted;

export const OUTPUTS = "/mnt/session/outputs";
export const TRACKED_OUTPUTS = `${WORKSPACE}/outputs`;

export const outputsOf = ({ environment }: Session) =>
  environment?.tracked ? TRACKED_OUTPUTS : OUTPUTS;

/** A row of `/v1/files`. Its name is its path in the outputs folder. */
export type Output = { id: string; filename: string; size_bytes: number; downloadable: boolean };

/** The file that a model means by a link. Some write `sandbox:` before it, or a line after it. */
export function sandboxPath(href: string) {
  const path = href.replace(/^(sandbox:|file:\/\/)/, "").replace(/(#.*|(:\d+)+)$/, "");
  if (!/^\/(workspace|mnt\/session)\//.test(path)) return undefined;
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}
