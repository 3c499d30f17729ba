"""Builds the manual as a site: python -m sphinx docs build/manual"""

import re

from sphinx.application import Sphinx

import codedlight

project = "codedlight"
release = codedlight.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
myst_heading_anchors = 4
html_theme = "furo"
html_title = "codedlight"
html_show_copyright = False
html_show_sourcelink = False
html_static_path = ["static"]
html_css_files = ["manual.css"]

default_role = "literal"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # the docstrings give the types in words
maximum_signature_line_length = 120
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"


def add_contents(app: Sphinx, name: str, source: list[str]) -> None:
    """Make the site's contents from the lists of each index.md, which thus stays plain Markdown."""
    if name.rpartition("/")[2] == "index":
        pages = re.findall(r"(?m)^- \[.*?\]\((.*?)\.md\)", source[0])
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *pages, "```"])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_contents)
