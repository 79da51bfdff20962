"""The shell and file tools. This API does not list them: any agent with a sandbox has them."""

from msgspec.structs import replace

from hostler.api.openai.draft import Draft
from hostler.core.specs import ClientTool, ToolRule, Toolset
from hostler.tools import BUILTIN


def make_way(draft: Draft) -> None:
    """A function may have any name, so it turns off the built-in tool of that name."""
    names = {tool.name for tool in draft.spec.tools if isinstance(tool, ClientTool)}
    tools, hidden = list(draft.spec.tools), draft.spec.echo.get("hidden_tools", ())
    for n, toolset in enumerate(tools):
        if isinstance(toolset, Toolset):
            rules = {rule.name: rule for rule in toolset.rules}
            for name in hidden:  # by an earlier function
                if rules.get(name) == ToolRule(name, False, toolset.policy):
                    del rules[name]
            hidden = [name for name in BUILTIN if name in names and name not in rules]
            rules |= {name: ToolRule(name, False, toolset.policy) for name in hidden}
            tools[n] = replace(toolset, rules=list(rules.values()))
    draft.set(tools=tools)
    draft.hint("hidden_tools", hidden)
