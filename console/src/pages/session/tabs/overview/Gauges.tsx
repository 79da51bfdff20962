import { Anchor } from "@mantine/core";
import { count, duration, money, tokens } from "@/parts/format";
import { editSession } from "../../Settings";
import { useSession } from "../../store/hooks";
import { Bar, Figures, Section } from "../parts";
import css from "../tabs.module.css";

const PARTS = [
  ["system", "Instructions", "orange"],
  ["tools", "Tools", "teal"],
  ["history", "Conversation", "brand"],
] as const;

export function Context() {
  const { context } = useSession().session;
  const { window, prompt_tokens, parts, compactions, requested_window, received_window } = context;
  if (!window && !prompt_tokens) return null;
  const limit = window ? ` of ${tokens(window)}` : ""; // a scripted model has none
  return (
    <Section title="Context" aside={`${tokens(prompt_tokens)}${limit} tokens`}>
      {!!window && <Bar of={PARTS.map(([part, , color]) => [parts[part].share, color])} />}
      <Figures
        of={[
          ...PARTS.map(([part, name, color]): [string, string, string] => [
            name,
            count(parts[part].tokens),
            color,
          ]),
          ["Compactions", compactions],
        ]}
      />
      {!!requested_window && !!received_window && received_window < requested_window && (
        <p className={css.note}>
          The model's server gave {count(received_window)} of the {count(requested_window)} tokens
          that were asked for.
        </p>
      )}
    </Section>
  );
}

export function Spend() {
  const { session, mayWrite } = useSession();
  const { usage, budget_usd: budget, active_seconds } = session;
  const [cost, prompt] = [usage.cost ?? 0, usage.input + usage.cache_read + usage.cache_write];
  const share = budget ? cost / budget : 0;
  const limit = mayWrite ? (
    <Anchor
      component="button"
      inherit
      title="Change the budget"
      onClick={() => editSession(session)}
    >
      {money(budget)}
    </Anchor>
  ) : (
    money(budget)
  );
  const spent = usage.cost == null && prompt ? "No known price" : money(cost);
  return (
    <Section
      title="Cost"
      aside={
        budget == null ? (
          spent
        ) : (
          <>
            {spent} of {limit}
          </>
        )
      }
    >
      {budget != null && (
        <Bar of={[[share, share >= 1 ? "red" : share >= 0.8 ? "orange" : "brand"]]} />
      )}
      <Figures
        of={[
          ["Input tokens", count(prompt)],
          [
            "Read from the cache",
            usage.cache_read && `${Math.floor((100 * usage.cache_read) / prompt)}%`,
          ],
          ["Output tokens", count(usage.output)],
          ["Spent on thinking", usage.reasoning && count(usage.reasoning)],
          ["Time at work", active_seconds && duration(active_seconds)],
        ]}
      />
    </Section>
  );
}
