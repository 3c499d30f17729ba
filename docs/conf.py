"""Builds the manual as a site: python -m sphinx docs build/manual"""

import codedlight

project = "codedlight"
release = codedlight.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
myst_heading_anchors = 4
html_theme = "furo"
html_title = "codedlight"
html_show_copyright = False
html_show_sourcelink = False
