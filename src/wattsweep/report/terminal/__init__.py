"""Prints results in the terminal.

- `summary` is the screen that ends a run and `wattsweep report`.
- `fitting` fits text into a screen's columns and lines.
- `campaign` prints a campaign's full tables, and the results of `compare` and `attribute`.
- `live` shows a task's progress, as a bar or as a log's lines.
- `regressions` words the answer of `check` and `compare --fail-above`, also as Markdown.
- `searches` prints what a campaign's searches have found.
- `best` prints the results of `best`.
- `energy` prints the results of `energy` and `exec`.
- `profiles` prints a profile, or two side by side.
- `model` prints the results of `model`.
"""
