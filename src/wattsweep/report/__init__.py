"""Presents results: as an HTML page, in the terminal, as LaTeX tables and as figures.

- `sections` lists the report's sections, which the page, the terminal and LaTeX all iterate.
- `contents` holds everything that a campaign's report is made from.
- `results` holds one experiment's tables, and selects parts of them.
- `search_results` holds one search's tables.
- `opening` words the answers with which the page opens and the terminal ends.
- `search_sentences` says what a search has found, for the page and the terminal.
- `task_results` holds one traced program's tables.
- `missing_runs` says which runs a campaign lacks, and why.
- `remarks` words the notices on drift, control runs and the use of several GPUs.
- `grid` is a table of text that every output can show, and prints it in the terminal.
- `formatting` writes numbers, intervals and verdicts as text.
- `tables` builds the tables.
- `figures` draws the figures.
- `page` renders report.html from `templates`, where `templates/sections` has the sections' HTML.
- `page_assets` loads the templates and the page's script.
- `profile_pages` renders the page of a profile, and that of two side by side.
- `terminal` prints the report, and the results of the other commands.
- `downloads` embeds a table's LaTeX and CSV, and a figure's PDF, in a page.
- `latex` writes a table as LaTeX.
- `side_by_side` shows several campaigns on one page.
"""
