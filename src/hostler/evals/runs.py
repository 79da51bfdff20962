"""What users can do with runs. Each change holds the run's row, which keeps its counts true."""

from collections.abc import Sequence
from functools import partial

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from hostler.core.errors import Conflict, Invalid, Overloaded
from hostler.core.evals import Control, Counts, Run, RunStatus, Suite, Trial
from hostler.core.ids import new_id, now
from hostler.core.records import Interrupt
from hostler.core.specs import Environment, Session, SessionAgent
from hostler.core.usage import Usage
from hostler.evals import suites
from hostler.evals.waking import STARTED
from hostler.harness.playback import Part
from hostler.runtime import agents, budgets, session_rules, teams
from hostler.runtime.cards import no_such_model
from hostler.runtime.services import Runtime
from hostler.store import evals as stored
from hostler.store import heads
from hostler.store.sql import Tx

MOST_TRIALS = 100_000
MOST_UNDER_WAY = 20
HALTED = "evals.halted"


def create(
    runtime: Runtime,
    tx: Tx,
    suite: Suite,
    agent: SessionAgent | Control,
    environment: Environment | None,
    *,
    name: str | None = None,
    trials: int = 1,
    concurrency: int = 4,
    budget_usd: float | None = None,
    grader_model: str | None = None,
    vault_ids: Sequence[str] = (),
) -> Run:
    if not suite.cases:
        raise Invalid(f"The suite {suite.name} has no case that can run.", param="suite")
    if suite.cases * trials > MOST_TRIALS:
        raise Invalid(f"A run has at most {MOST_TRIALS:,} trials in all.", param="trials")
    environment = environment or Environment(id=new_id("env_"), name="default")
    if environment.self_hosted:
        message = "Evals need checkpoints, which a self-hosted environment does not have."
        raise Invalid(message, param="environment_id")
    control = agent if isinstance(agent, str) else None
    agent = Part().agent(agent) if isinstance(agent, str) else teams.with_roster(tx, agent)
    if policy := session_rules.policy_of(tx, agent.spec):  # its latest version, for all trials
        agent = replace(agent, spec=agents.with_policy(agent.spec, policy.label))
    session_rules.check(Session(id="", agent=agent, environment=environment, budget_usd=budget_usd))
    runtime.credentials.check_vaults(tx, vault_ids, environment)
    own_model = None if control or agent.spec.extensions.harness else agent.spec.model.id
    for param, model in (("model", own_model), ("grader_model", grader_model)):
        if model is not None and runtime.cards.connection(tx, model) is None:
            raise Invalid(no_such_model(model), param=param)
    run = Run(
        id=new_id("evr_"),
        name=name or control or f"{agent.spec.name or 'agent'} on {agent.spec.model.id}"[:200],
        suite_id=suite.id,
        suite_name=suite.name,
        cases=suite.cases,
        trials=trials,
        agent=agent,
        environment=environment,
        control=control,
        vault_ids=list(vault_ids),
        grader_model=grader_model,
        concurrency=concurrency,
        budget_usd=budget_usd,
        counts=Counts(pending=suite.cases * trials),
        created_by=tx.actor,
    )
    suites.check_name(run.name, "A run's")
    # Round by round, so that a run which stops early has tried every case about as often.
    index = stored.index(tx, suite.id, limit=suite.cases)
    every = (
        Trial(turn * suite.cases + place, case, place, turn)
        for turn in range(trials)
        for place, case, _ in index
    )
    _start(runtime, tx, run)
    stored.add_trials(tx, run.id, every)
    return stored.runs.add(tx, run)


def cancel(runtime: Runtime, tx: Tx, run_id: str) -> Run:
    run = stored.runs.get(tx, run_id, lock=True)
    if run.status == "completed":
        raise Invalid("The run has completed, so there is nothing to cancel.")
    return halt(runtime, tx, run, "canceled", None) if run.status == "running" else run


def resume(
    runtime: Runtime,
    tx: Tx,
    run_id: str,
    budget_usd: float | UnsetType | None = UNSET,
    retry_errors: bool = True,
) -> Run:
    """A run that has ended goes on with its pending trials, and tries those with errors again."""
    run = stored.runs.get(tx, run_id, lock=True)
    if budget_usd is not UNSET:
        budgets.check_amount(budget_usd)
        run.budget_usd = budget_usd
    if run.status == "running":
        _wake(runtime, tx, run)
    elif run.counts.pending or (retry_errors and run.counts.error):
        if run.budget_usd and (spent := run.usage.cost or 0) >= run.budget_usd:
            message = f"The run has spent ${spent:.4f}. Give it a budget above that."
            raise Invalid(message, param="budget_usd", code="budget_reached")
        for trial in stored.trials_of(tx, run.id, status="error") if retry_errors else ():
            move(tx, run, trial, afresh(trial))
        run.status, run.reason, run.ended_at = "running", None, None
        _start(runtime, tx, run)
    return save(tx, run)


def delete(tx: Tx, run_id: str) -> None:
    """Its sessions stay, with their rewards."""
    if stored.runs.get(tx, run_id, lock=True).status == "running":
        raise Conflict("The run is under way. Cancel it, then delete it.")
    stored.delete_run(tx, run_id)


def delete_all(tx: Tx) -> None:
    for run in stored.runs.every(tx, archived=True):
        delete(tx, run.id)


def usage_now(tx: Tx, run: Run) -> Usage:
    """With that of the trials under way."""
    trials = stored.trials_of(tx, run.id, status="running") if run.counts.running else []
    names = [one.session_id for one in trials if one.session_id]
    return sum(
        (heads.get(tx, one).state.usage for one in names if heads.exists(tx, one)), run.usage
    )


def halt(runtime: Runtime, tx: Tx, run: Run, status: RunStatus, reason: str | None) -> Run:
    """Trials under way are pending again: work that was cut short is not the agent's answer."""
    for trial in stored.trials_of(tx, run.id, status="running"):
        run.usage += abandon(runtime, tx, trial)
        move(tx, run, trial, afresh(trial))
    run.status, run.reason, run.ended_at = status, reason, now()
    tx.everywhere(HALTED, run.id)
    return save(tx, run)


def abandon(runtime: Runtime, tx: Tx, trial: Trial) -> Usage:
    """Stop its session, and give what that has used."""
    if not (trial.session_id and heads.exists(tx, trial.session_id)):
        return Usage()
    session, head = runtime.sessions.get(tx, trial.session_id, lock=True)
    if head.status != "idle" and not session.archived_at:
        runtime.sessions.send_to(tx, session, head, [Interrupt()], hold_messages=True)
    return head.state.usage


def afresh(trial: Trial) -> Trial:
    return Trial(trial.number, trial.case, trial.place, trial.round, attempts=trial.attempts)


def move(tx: Tx, run: Run, old: Trial, new: Trial) -> Trial:
    """The caller holds the run's row, and saves it."""
    run.counts.move(old.status, new.status)
    stored.save_trial(tx, run.id, new)
    return new


def save(tx: Tx, run: Run) -> Run:
    if run.status == "running" and not (run.counts.pending or run.counts.running):
        run.status, run.ended_at = "completed", now()
    return stored.runs.save(tx, replace(run, updated_at=now()))


def _start(runtime: Runtime, tx: Tx, run: Run) -> None:
    tx.lock("evals")
    if stored.under_way(tx) >= MOST_UNDER_WAY:
        raise Overloaded(f"{MOST_UNDER_WAY} eval runs are under way. Wait for one, or cancel it.")
    _wake(runtime, tx, run)


def _wake(runtime: Runtime, tx: Tx, run: Run) -> None:
    from hostler.evals.runner import follow

    if runtime.settings.role == "api":
        tx.elsewhere(STARTED)
    else:
        tx.after_commit(partial(follow, runtime, tx.tenant, run.id))
