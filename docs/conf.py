"""Sphinx's settings for `make docs`.

The source folder is the whole repository, so that a link works alike there and on the site.
"""

from pathlib import Path

from sphinx.application import Sphinx

project = html_title = "ordinal-native"
root_doc = "docs/index"
include_patterns = ["*.md", "docs", "docs/**"]
exclude_patterns = ["docs/site"]
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
myst_heading_anchors = 3
smartquotes = False  # or quoted values could not be copied

templates_path = [str(Path(__file__).parent / "site")]
default_role = "py:obj"
autodoc_typehints = "none"  # the docstrings give the types, with their shapes
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_extra_path = ["site/index.html"]
html_show_copyright = False
html_copy_source = False


def _is_foreign(app: Sphinx, kind: str, name: str, member: object, *_: object) -> bool | None:
    """Leave out the members that our classes inherit from scikit-learn and from Python."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return None if module.startswith("ordinal_native") else True


def setup(app: Sphinx) -> None:
    """Sphinx calls this when it has read the settings."""
    app.connect("autodoc-skip-member", _is_foreign)
