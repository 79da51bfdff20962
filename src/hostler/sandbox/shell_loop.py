"""The program that a lasting shell runs.

Commands, their output and their exit statuses each have a pipe, which bash opens by name every
time. So no output can pass for a status, and there is no descriptor that a command could close.
"""

import shlex

ABORT_SIGNAL = 63  # a real-time signal, which scripts leave alone

# `__hostler` holds a label, an output path and a command while that runs, and its status after.
# The loop is parsed once, so aliases and syntax errors cannot reach it. Broken in any other way,
# it ends, and the shell with it: `until` does so even under `set -n`. The inner loop absorbs a
# stray `break`, and the `&&` keeps `set -e` from judging `eval` itself.
_LOOP = """
__hostler=(0);
until ((${#__hostler[@]} != 1)); do
    builtin printf '%s\\n' "$__hostler" >|STATUSES &&
    { ((${#__hostler} < 4)) || builtin shopt -u extdebug; } && __hostler=() &&
    builtin mapfile -d '' -n 3 -t __hostler <COMMANDS && ((${#__hostler[@]} == 3)) &&
    builtin ulimit -Sx "$__hostler" && {
        for _ in 1; do
            builtin eval -- "${__hostler[2]}" </dev/null >|"${__hostler[1]}" 2>&1 && ((1));
        done;
        __hostler=("$?");
    } || __hostler=();
done;
((0))
"""

# Runs in place of each command that follows an abort, until control is back in the loop. Skipping
# them takes `extdebug`, which the loop turns off when it sees this four-digit status.
_UNWIND = r"""
{ ((BASH_SUBSHELL)) && \builtin exit 130; [[ ${FUNCNAME-} ]] && \builtin return 2;
\builtin trap - DEBUG; __hostler=(0130); ! \builtin continue 9999; } 2>/dev/null
"""

# A trap cannot stop a command that is waiting for a `$(...)`: it would run with half an argument.
# Unless it is a mere assignment, that costs the shell.
_ABORT = rf"""
{{ [[ $? -le 128 && ${{#__hostler[@]}} == 3 &&
    ($BASH_COMMAND == *'$('[!\(]* || $BASH_COMMAND == *'`'*) &&
    $BASH_COMMAND != +([[:word:]])=?(\")'$('*')'?(\") ]] && \builtin exit 130;
((${{#__hostler[@]}} != 3)) ||
    {{ \builtin shopt -s extdebug; \builtin trap {shlex.quote(_UNWIND)} DEBUG; }};
}} 2>/dev/null
"""


def boot(commands: str, statuses: str) -> tuple[list[str], bytes]:
    """A command line, and what to send first through `commands`.

    Sending the loop keeps it out of `ps`, and away from `pkill -f`.
    """
    commands, statuses = shlex.quote(commands), shlex.quote(statuses)
    loop = _LOOP.replace("COMMANDS", commands).replace("STATUSES", statuses)
    # On one line, or bash would count these lines in the errors of every command.
    program = " ".join(f"trap {shlex.quote(_ABORT)} {ABORT_SIGNAL}; {loop}".split())
    reader = f'read -rN {len(program)} __hostler <{commands}; eval "$__hostler"'
    return ["bash", "-c", reader], program.encode()


def request(label: int, output: str, command: str) -> bytes:
    return f"{label}\0{output}\0{command}\0".encode()
