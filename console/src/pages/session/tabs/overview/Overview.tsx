/** Where the work stands, what it has made, and what it has used. */

import { Anchor, Badge, Box, Text } from "@mantine/core";
import { FileText } from "lucide-react";
import { Link } from "react-router";
import type { Page } from "@/api/client";
import { useGet } from "@/api/hooks";
import type { Schemas } from "@/api/types";
import { rewardText } from "@/pages/evals/shared";
import { Code } from "@/parts/Code";
import { bytes, count, plural } from "@/parts/format";
import { Ref } from "@/parts/Ref";
import { isWorking, useReward } from "../../actions";
import { usePlace, useSession } from "../../store/hooks";
import { Steps } from "../../talk/Plan";
import { ChangeHead, Counts } from "../changes/ChangeHead";
import { FILE_NEWS, useNews } from "../live";
import { Figures, Section } from "../parts";
import { hasSandbox, type Output, outputsOf } from "../sandbox";
import css from "../tabs.module.css";
import { Context, Spend } from "./Gauges";
import { Threads } from "./Threads";

const FEW = 5;
const PHASES = {
  plan: "Planning",
  act: "Acting",
  observe: "Reading results",
  verify: "Checking",
  done: "Finishing",
};
const GRADES: Record<Schemas["OutcomesReport"]["result"], [label: string, color: string]> = {
  pending: ["Queued", "gray"],
  running: ["Working", "blue"],
  evaluating: ["Being graded", "blue"],
  satisfied: ["Met", "green"],
  needs_revision: ["Not met yet", "yellow"],
  max_iterations_reached: ["Not met", "red"],
  failed: ["Not graded", "red"],
  interrupted: ["Stopped", "gray"],
};
const OUTCOME_NEWS = ["user_message", "evaluation_started", "evaluation_ended", "rewound"] as const;
const OUTPUT_NEWS = ["checkpointed", "turn_ended", "rewound"] as const;

export default function Overview() {
  const sandbox = hasSandbox(useSession().session);
  return (
    <>
      <Reward />
      <Plan />
      <Outcome />
      {sandbox && <Outputs />}
      {sandbox && <Changed />}
      <Threads />
      <Context />
      <Spend />
      <Policy />
    </>
  );
}

const PARTS = { exact: "Answer", script: "Check", rubric: "Rubric" };

function Reward() {
  const reward = useReward();
  if (!reward) return null;
  const { value, passed, run_id, explanation, parts = [] } = reward;
  const verdict = passed != null && (
    <Badge color={passed ? "green" : "red"}>{passed ? "Passed" : "Failed"}</Badge>
  );
  return (
    <Section title="Reward" aside={verdict}>
      <Figures
        of={[
          ["Value", rewardText(value)],
          ...(parts.length > 1 ? parts : []).map((part, index): [string, string] => [
            `${index + 1}. ${PARTS[part.kind]}`,
            rewardText(part.value),
          ]),
          ["Case", reward.case],
          ["Run", run_id && <Ref kind="run" id={run_id} />],
        ]}
      />
      {explanation && (
        <Box mt="xs">
          <Code code={explanation} lines={8} />
        </Box>
      )}
    </Section>
  );
}

function Policy() {
  const { policy } = useSession().session.agent;
  if (!policy) return null;
  const link = (
    <Anchor component={Link} to={`/policies/${policy.id}?version=${policy.version}`} inherit>
      {policy.name}, version {policy.version}
    </Anchor>
  );
  return (
    <Section title="Policy" aside={link}>
      <Text fz={13} lineClamp={3}>
        {policy.text}
      </Text>
    </Section>
  );
}

function Plan() {
  const { session } = useSession();
  const { plan } = session;
  const phase = isWorking(session) && session.phase && PHASES[session.phase];
  if (!plan.length && !phase) return null;
  const done = plan.filter(({ status }) => status === "completed").length;
  const facts = [phase, plan.length && `${done} of ${plan.length} done`];
  return (
    <Section title={plan.length ? "Plan" : "Phase"} aside={facts.filter(Boolean).join(" · ")}>
      <Text component="div" fz={13} style={{ overflowWrap: "anywhere" }}>
        <Steps steps={plan} />
      </Text>
    </Section>
  );
}

function Outcome() {
  const outcomes = useGet<Page<Schemas["OutcomesReport"]>>(`${useSession().path}/outcomes`);
  useNews(OUTCOME_NEWS, outcomes.refetch);
  const last = outcomes.data?.data.at(-1);
  if (!last) return null;
  const [label, color] = GRADES[last.result];
  return (
    <Section title="Outcome" aside={<Badge color={color}>{label}</Badge>}>
      <Text fz={13} lineClamp={4}>
        {last.description}
      </Text>
    </Section>
  );
}

function Outputs() {
  const [{ session }, { to }] = [useSession(), usePlace()];
  const files = useGet<Page<Output>>("/v1/files", { scope_id: session.id, limit: 100 });
  useNews(OUTPUT_NEWS, files.refetch);
  const outputs = files.data?.data.filter(({ downloadable }) => downloadable) ?? [];
  if (!outputs.length) return null;
  const folder = outputsOf(session);
  const all = (
    <Anchor component={Link} to={to({ tab: "files", file: folder })} inherit>
      All {files.data?.next_page ? "outputs" : count(outputs.length)}
    </Anchor>
  );
  return (
    <Section title="Outputs" aside={outputs.length > FEW && all}>
      {outputs.slice(0, FEW).map(({ id, filename, size_bytes }) => (
        <Link key={id} className={css.row} to={to({ tab: "files", file: `${folder}/${filename}` })}>
          <FileText size={14} />
          <span className={css.name}>{filename}</span>
          <span className={css.end}>{bytes(size_bytes)}</span>
        </Link>
      ))}
    </Section>
  );
}

function Changed() {
  const [{ path }, { to }] = [useSession(), usePlace()];
  const changes = useGet<Schemas["Changes"]>(`${path}/changes`, { diffs: false, limit: FEW });
  useNews(FILE_NEWS, changes.refetch, 4000);
  if (!changes.data?.totals.files) return null;
  const { totals, data } = changes.data;
  const aside = (
    <>
      {plural(totals.files, "file")} <Counts {...totals} />
    </>
  );
  return (
    <Section title="Changes" aside={aside}>
      {data.map((change) => (
        <Link key={change.path} className={css.row} to={to({ tab: "changes" })}>
          <ChangeHead change={change} />
        </Link>
      ))}
    </Section>
  );
}
