pace: 0.035
replies:
  - text: I am a script, playing an agent. First I need a project with a bug, so I will write one.
    calls:
      - name: bash
        input:
          command: |
            mkdir -p stable && cd stable
            cat > feed.py <<'EOF'
            def bales_needed(horses, days):
                """A bale feeds one horse for three days."""
                return horses * days // 3
            EOF
            cat > test_feed.py <<'EOF'
            from feed import bales_needed

            assert bales_needed(3, 2) == 2
            assert bales_needed(2, 2) == 2, "a horse goes hungry"
            print("2 checks passed")
            EOF
            ls

  - text: Now its tests. Each command runs in this session's own sandbox.
    calls:
      - name: bash
        input: {command: python3 -B test_feed.py}

  - text: >-
      `bales_needed` rounds down, but part of a bale takes a whole one.
      At a terminal, the edit waits for your approval.
    calls:
      - name: edit
        input:
          file_path: /workspace/stable/feed.py
          old_string: return horses * days // 3
          new_string: return (horses * days + 2) // 3

  - text: The tests again, and a look at the sandbox from inside.
    calls:
      - name: bash
        input: {command: python3 -B test_feed.py}
      - name: bash
        input: {command: 'echo "host: $(uname -n), user: $(id -u), files:" /workspace/*/*'}

  - text: |
      That is the whole script. Unlike a model, it never read those results. With a model:

      - `hostler run "a task"` looks like this. Type to steer it, or press Ctrl-C to stop it.
      - `hostler run --detach` leaves it working, and `hostler attach` comes back.
      - `hostler serve` offers the same agents to the Anthropic and OpenAI SDKs.
