"""Loads the page's templates and its one script, without importing any analysis library."""

from importlib import resources

import jinja2


def sorting_script() -> str:
    """Return the pages' script, which sorts tables and unfolds the targets of links."""
    return (resources.files(__package__) / "templates" / "sort.js").read_text("utf-8")


def template(name: str) -> jinja2.Template:
    """Return a template of templates/, which escapes HTML and fails on an undefined name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)
