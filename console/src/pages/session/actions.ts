/** What a person can do to a session from several places on its page. */

import { notifications } from "@mantine/notifications";
import { useQuery } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import { api } from "@/api/client";
import { queryClient, refresh, useAction, useGet } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { confirm } from "@/parts/confirm";
import { usePlace, useSession } from "./store/hooks";
import type { Input, LogRecord, Session, Waiting } from "./store/types";

export const isWorking = ({ status }: Session) => status === "running" || status === "retrying";

/** What others queue is on no stream, so it is polled for while the session is not at rest. */
export function useWaiting() {
  const { session, path } = useSession();
  const refetchInterval = session.status !== "idle" && 5000;
  return useGet<Waiting>(`${path}/waiting`, {}, { refetchInterval }).data;
}

const SCORING = 600_000; // ms after a trial's last record, in which its reward is looked for

/** A reward is on no stream, so it is polled for while a trial may be being scored. */
export function useReward() {
  const { session, path } = useSession();
  const expected = "eval_run" in session.metadata && !isWorking(session);
  return useQuery({
    queryKey: [`${path}/rewards`],
    queryFn: async () =>
      (await api.get<{ data: Schemas["Score"][] }>(`${path}/rewards`)).data[0] ?? null,
    refetchInterval: ({ state }) =>
      expected && !state.data && Date.now() - Date.parse(session.updated_at) < SCORING && 3000,
  }).data;
}

export async function sendInputs(path: string, events: Input[], key?: string): Promise<void> {
  const headers = key ? { "idempotency-key": key } : undefined;
  const { data } = await api.post<{ data: LogRecord[] }>(`${path}/events`, { events }, { headers });
  const answered = data.map((one) => "call_id" in one && one.call_id);
  queryClient.setQueryData<Waiting>([`${path}/waiting`, {}], (was) => {
    const queued = (was?.queued ?? []).filter(({ id }) => !data.some((one) => one.id === id));
    const calls = (was?.calls ?? []).filter(({ call }) => !answered.includes(call.id));
    return { calls, queued: [...queued, ...data] as Waiting["queued"] };
  });
  void refresh(`${path}/waiting`);
}

export const useSendTo = (path: string) => useAction((input: Input) => sendInputs(path, [input]));

export const useSend = () => useSendTo(useSession().path);

/** Each takes the id of a turn or of any event in it. */
export function useHistory() {
  const { path } = useSession();
  const [navigate, { go }] = [useNavigate(), usePlace()];
  const fork = useAction(
    (point?: string | null) => api.post<Session>(`${path}/fork`, { after_event_id: point }),
    {
      onSuccess({ id }) {
        notifications.show({ message: "You are now in the fork. The original is unchanged." });
        return navigate(`/sessions/${id}`);
      },
    },
  );
  const rewind = useAction(
    (point?: string | null) => api.post<Session>(`${path}/rewind`, { after_event_id: point }),
    { refresh: [path], onSuccess: () => go({ event: null }) },
  );
  return {
    busy: fork.isPending || rewind.isPending,
    fork: fork.mutate,
    restore: rewind.mutate,
    async rewind(point?: string | null) {
      const agreed = await confirm({
        title: point ? "Rewind to the end of this turn?" : "Undo the last turn?",
        text: "The conversation and the files go back to how they were. Spend, and whatever the agent did outside its sandbox, stay. You can bring the later turns back.",
        action: "Rewind",
        danger: false,
      });
      if (agreed) rewind.mutate(point);
    },
  };
}
