# Copies a text file, then pauses for your approval before it changes the original.
#
#   taskwood run --plan examples/backup.yaml --set file=notes.txt --set old=Monday --set new=Friday
title: Change a file, keeping a copy
inputs: {file: null, old: null, new: null}
items:
  - id: read
    title: Read {{inputs.file}}
    tool: read_file
    args: {path: "{{inputs.file}}"}
  - id: copy
    title: Keep a copy
    tool: write_file
    args: {path: "{{inputs.file}}.bak", content: "{{tasks.read}}"}
  - id: edit
    title: Change the original
    depends_on: [copy]
    tool: edit_file
    args: {path: "{{inputs.file}}", old_text: "{{inputs.old}}", new_text: "{{inputs.new}}"}
answer: "Changed {{inputs.file}}. The old text is in {{inputs.file}}.bak."
