# Looks around a folder. It only reads, so it asks nothing.
#
#   taskwood run --plan examples/survey.yaml --set folder=docs
title: Survey a folder
inputs: {folder: .}
items:
  - id: names
    title: List {{inputs.folder}}
    tool: list_dir
    args: {path: "{{inputs.folder}}"}
  - id: inside
    title: Look into {{item}}
    for_each: "{{tasks.names[?ends_with(@, '/') && !starts_with(@, '.')]}}"
    tool: list_dir
    args: {path: "{{inputs.folder}}/{{item}}"}
