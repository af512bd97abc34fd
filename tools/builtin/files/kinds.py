"""Telling a document from a file that some program loads or runs by its name or type."""

import re
from pathlib import PurePath

# Listed by what is harmless, since no list could name every language and build tool.
_DOCUMENT = re.compile(
    r"""
    .+\.( txt | text | log | md | markdown | rst | adoc | org | tex | bib | rtf | html? | svg
        | csv | tsv | json | jsonl | ndjson | geojson | xml | ics | vcf | eml | srt | vtt
        | pdf | docx? | xlsx? | pptx? | od[tsp] | png | jpe?g | gif | webp | bak )
    | readme | licen[cs]e | changelog | notes? | todo | report | summary | draft | letter
    | (?=.*[^!-~]) [^.]* (\.[\d\ ][^.]*)*  # no type, and a space or a letter beyond ASCII
    """,
    re.VERBOSE,
)
_LOADED_BY_NAME = re.compile(
    r"""
    ( agents? | claude | gemini | qwen | warp | crush | copilot-instructions
    | .+\.(instructions|prompt|agent|chatmode) ) (\.(local|override))? \.md
    | ( (.*[-_.])? (requirements|constraints) ([-_.](dev|tests?|docs|ci|prod|base|lock))?
      | requirements[-_.].* | cmakelists | cmakecache | conanfile | meson_options | runtime | apt
      | robots ) \.txt
    | ( package | .*[-.]lock | npm-shrinkwrap | composer | deno | bower | lerna | nx | turbo | rush
      | angular | project | workspace | biome | nodemon | renovate | vercel | now | firebase | app
      | manifest | global | vcpkg | cdk | serverless | wrangler | langgraph | opencode | tasks
      | launch | devcontainer | hooks | cmake.*presets | compile_commands | .*\.(tf|tfvars)
      | .*(config|settings|mcp).* ) \.json
    | ( pom | build | ivy | web | phpunit | androidmanifest | .*(config|settings).* | log4j.*
      | logback.* ) \.xml
    """,
    re.VERBOSE,
)
_LOADED_FOLDER = re.compile(
    r"node_modules|(site|dist)-packages|__pycache__|.+\.(d|dist-info|egg-info)"
)


def is_document(path: PurePath) -> bool:
    """`path` is relative to the workspace."""
    *folders, name = (part.casefold().rstrip(". ") for part in path.parts)
    if folders[-1:] == ["requirements"]:
        name = f"requirements-{name}"
    is_loaded = _LOADED_BY_NAME.fullmatch(name) or any(map(_LOADED_FOLDER.fullmatch, folders))
    return bool(_DOCUMENT.fullmatch(name)) and not is_loaded
