from tests.skills.making import fill, skill_md, warnings
from tests.support.chat import Chat, custom_tool, of_type
from tests.support.git import GitHost
from tests.support.model import Call, Reply, bash, results_in, system_in, tools_in, user_texts_in

DONE = Reply("Done.")


def call(tool, **arguments):
    return Reply(calls=[Call(tool, arguments)])


async def say(chat, text, *answers):
    script = chat.mock.play(*answers or [DONE])
    await chat.turn(f"{text}\n{script.prompt}")
    return script.requests[-1]


def heard(request):
    return "\n".join(user_texts_in(request))


async def test_skills_are_in_place_on_first_use_and_are_not_changes(new_chat, upload):
    name, skill = await upload(files={"scripts/hi": "#!/bin/sh\necho hi there"})
    chat = await new_chat(skills=[skill])
    plain = await say(chat, "Hello")
    assert await chat.records("checkpointed") == []

    command = f"skills/{name}/scripts/hi; touch new; git init -q; git status --short"
    path = f"/workspace/skills/{name}/SKILL.md"
    request = await say(chat, "Go", call("read", file_path=path), bash(command), DONE)

    assert f"- {name}: Greets people. ({path})" in system_in(plain)
    assert "Say hello." in results_in(request)[0]
    assert results_in(request)[1].split() == ["hi", "there", "??", "new"]
    assert [change["path"] for change in (await chat.oma("/changes"))["data"]] == ["new"]
    later = await say(chat, "Again")
    assert (later["system"], later["tools"]) == (plain["system"], plain["tools"])
    assert await warnings(chat) == []


async def test_latest_moves_on_at_the_next_turn_and_a_pin_does_not(client, new_chat, upload):
    (name, skill), bodies = await upload(files={"old.txt": ""}), []
    chats = [await new_chat(skills=[skill]), await new_chat(skills=[skill | {"version": "1"}])]
    await say(chats[0], "Go", bash("true"), DONE)
    newer = (f"{name}/SKILL.md", skill_md(name, body="Say howdy.").encode())
    await client.beta.skills.versions.create(skill["skill_id"], files=[newer])
    for chat in chats:
        request = await say(chat, "Go", bash(f"cd skills/{name}; ls; tail -1 SKILL.md"), DONE)
        bodies.append(sorted(results_in(request)[-1].split()))

    assert bodies == [["SKILL.md", "Say", "howdy."], ["SKILL.md", "Say", "hello.", "old.txt"]]


async def test_the_users_own_folder_is_never_overwritten(http, new_chat, upload):
    name, skill = await upload()
    chat = await new_chat(skills=[skill])
    await fill(http, chat, {f"skills/{name}/SKILL.md": "Mine"})
    aside = f"/home/agent/.skills/{name}/SKILL.md"
    request = await say(chat, "Go", bash(f"cat skills/{name}/*; tail -1 {aside}"), DONE)

    assert results_in(request)[0].strip() == "MineSay hello."
    assert aside in system_in(request)
    assert (await chat.oma("/changes"))["data"] == []
    assert "already has a skill named" in (await warnings(chat))[0]


async def test_a_hosted_skill_is_explained_until_it_is_installed(client, new_chat, upload):
    chat = await new_chat(skills=[{"type": "anthropic", "skill_id": "xlsx", "version": "20251013"}])
    await say(chat, "One")
    assert "hostler skills install" in system_in(await say(chat, "Two"))
    (warning,) = of_type(await chat.history(), "session.error")
    assert "hostler skills install" in warning.error.message
    assert warning.error.retry_status.type == "retrying"

    _, skill = await upload(name="xlsx")
    request = await say(chat, "Three", bash("tail -1 skills/xlsx/SKILL.md"), DONE)
    await client.beta.skills.delete(skill["skill_id"])
    assert "not available" not in system_in(request)
    assert results_in(request)[0].strip() == "Say hello."


async def test_the_tool_and_inline_modes(new_chat, upload):
    name, skill = await upload("Greets people warmly.")
    metadata = {"skill_mount": "tool", "skill_description_max_chars": "7"}
    chat = await new_chat(skills=[skill], metadata=metadata)
    request = await say(chat, "Go", call("skill", name=name), call("skill", name="greets"), DONE)
    inline = await say(await new_chat(skills=[skill], oma={"skill_mount": "inline"}), "Go")

    assert f"- {name}: Greets…\n" in system_in(request)
    assert "Say hello." not in system_in(request)
    assert "Say hello." in results_in(request)[0]
    assert name in results_in(request)[1]  # suggested, for a wrong name
    assert "Say hello." in system_in(inline)
    assert "skill" not in tools_in(inline)


async def test_what_a_budget_leaves_out_is_found_by_search(http, new_chat, new_model):
    chat = await new_chat(
        model=await new_model(context_window=50_000), oma={"skill_mount": "budgeted"}
    )
    files = {f"skills/s{n}/SKILL.md": skill_md(f"s{n}", f"Does chore {n}.") for n in range(300)}
    await fill(http, chat, files | {"skills/zz/SKILL.md": skill_md("zz", "Prunes the orchard.")})
    request = await say(chat, "Go", call("skill_search", query="orchard pruning"), DONE)

    listed = "\n".join(line for line in system_in(request).split("\n") if line.startswith("- "))
    assert 3500 < len(listed) <= 50_000 * 0.02 * 4
    assert "zz" not in listed
    assert results_in(request) == ["- zz: Prunes the orchard. (/workspace/skills/zz/SKILL.md)"]


async def test_an_agent_that_cannot_read_files_gets_a_tool(http, new_chat, upload):
    name, skill = await upload(files={"ref/more.md": "Wave too."})
    chat = await new_chat(skills=[skill], tools=[custom_tool("skill")])
    await fill(http, chat, {"skills/local/SKILL.md": skill_md("local")})
    load = call("hostler_skill", name=name), call("hostler_skill", name=name, file="ref/more.md")
    request = await say(chat, "Go", *load, DONE)

    assert "Say hello." in results_in(request)[0]
    assert "ref/more.md" in results_in(request)[0]
    assert results_in(request)[1] == "Wave too."
    assert "/workspace" not in system_in(request)
    assert "local" not in system_in(request)


async def test_a_faulty_header_is_loaded_or_named_and_the_rest_load(http, chat):
    files = {
        ".claude/skills/colon/SKILL.md": skill_md("colon", "Use when: deploying"),
        ".claude/skills/windows/SKILL.md": "\ufeff" + skill_md("windows").replace("\n", "\r\n"),
        ".claude/skills/broken/SKILL.md": "---\nname: broken\n",
        "shared/linked/SKILL.md": skill_md("linked"),
        "skills/group/valid/SKILL.md": skill_md("valid"),
        "skills/resume.md": "# Things I am good at",
    }
    await fill(http, chat, files, {".agents/skills": "../shared", "skills/loop": "."})
    await say(chat, "One")
    system = system_in(await say(chat, "Two"))

    assert [line for line in system.split("\n") if line.startswith("- ")] == [
        "- colon: Use when: deploying (/workspace/.claude/skills/colon/SKILL.md)",
        "- windows: Greets people. (/workspace/.claude/skills/windows/SKILL.md)",
        "- linked: Greets people. (/workspace/.agents/skills/linked/SKILL.md)",
        "- valid: Greets people. (/workspace/skills/group/valid/SKILL.md)",
    ]
    assert await warnings(chat) == [
        "The skill /workspace/.claude/skills/broken/SKILL.md is not loaded. "
        "Its header has no closing `---` line."
    ]


async def test_a_repositorys_skills_are_in_the_first_request(own_server, model, tmp_path):
    host = await GitHost(tmp_path / "git").start()
    url = await host.create("shop", {".claude/skills/deploy/SKILL.md": skill_md("deploy")})
    async with (await own_server(**host.variables)).anthropic() as client:
        chat = await Chat.create(client, model)
        session = await client.beta.sessions.create(
            agent=chat.session.agent.id,
            environment_id=chat.session.environment_id,
            resources=[{"type": "github_repository", "url": url}],
        )
        chat = await Chat(client, model, session).watch()
        request = await say(chat, "Go")
        await chat.close()
    await host.stop()

    assert "(/workspace/shop/.claude/skills/deploy/SKILL.md)" in system_in(request)


async def test_a_file_that_took_a_skills_place_is_kept_too(new_chat, upload):
    name, skill = await upload()
    chat = await new_chat(skills=[skill])
    await say(chat, "One", bash(f"rm -r skills/{name}; echo mine >skills/{name}"), DONE)
    request = await say(chat, "Two", bash(f"cat skills/{name}; ls ~/.skills/{name}"), DONE)

    assert results_in(request)[-1].split() == ["mine", "SKILL.md"]


async def test_triggers_are_whole_words_of_any_message(http, chat):
    hidden = {"disable-model-invocation": "true"}
    files = {
        ".openhands/microagents/repo.md": "Always use tabs.",
        ".openhands/skills/git.md": "---\ntriggers:\n- git\n- pull request\n---\n# Git\nRebase.",
        ".claude/skills/ship/SKILL.md": skill_md("ship", body="Tag it.", **hidden),
    }
    await fill(http, chat, files)
    first = await say(chat, "A digit on GitHub, to ship")
    await say(chat, "Open a Pull\nRequest.")
    last = await say(chat, "/ship with git")

    assert "Always use tabs." in system_in(first)
    assert "ship" not in system_in(first)
    assert "<skill" not in heard(first)
    assert (heard(last).count("Rebase."), heard(last).count("Tag it.")) == (1, 1)
    assert last["system"] == first["system"]


async def test_skills_in_use_come_back_after_compaction(new_chat, new_model, upload, model):
    (name, loaded), (_, called) = await upload(), await upload(body="Bow.", triggers="[king]")
    small = await new_model(context_window=16_000)
    chat = await new_chat(model=small, skills=[loaded, called], oma={"skill_mount": "tool"})
    await say(chat, "Meet the king", call("skill", name=name), DONE)
    for _ in range(8):
        request = await say(chat, "filler " * 1200)

    assert await chat.records("compacted")
    assert (heard(request).count("Say hello."), heard(request).count("Bow.")) == (1, 1)
