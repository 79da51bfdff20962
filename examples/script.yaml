# hostler models add demo --script examples/script.yaml
# hostler run --model demo "What is six times seven?"
replies:
  - text: Ask me what six times seven is.

  - when: six times seven
    text: I will work it out.
    calls:
      - name: bash
        input: {command: echo $((6 * 7))}
  - text: It is 42.
