# Writes a stand-up note from a git repository. It pauses for your approval of each command.
#
#   taskwood run --plan examples/standup.yaml --set since="3 days ago"
title: Write a stand-up note
inputs: {since: yesterday}
items:
  - id: commits
    title: Find the recent commits
    tool: exec
    args: {command: "git log --since={{inputs.since}} --max-count=20 --format='- %s'"}
  - id: changes
    title: Find the work in progress
    tool: exec
    args: {command: git status --short}
  - id: note
    title: Save the note
    tool: write_file
    args:
      path: standup.md
      content: |
        # Done since {{inputs.since}}
        {{tasks.commits}}
        # In progress
        {{tasks.changes}}
answer: The note is in standup.md.
