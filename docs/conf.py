"""Sphinx's settings, for `make docs`. Nothing here may need the network."""

import typicalcut

project = "typicalcut"
release = typicalcut.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_argparse_cli"]
myst_heading_anchors = 3
smartquotes_action = "D"  # Dashes only: quotes in docstrings are those of Python's strings.
default_role = "code"

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # The docstrings say it more briefly than ArrayLike's expansion.
autodoc_inherit_docstrings = False
autodoc_mock_imports = ["torch"]
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_copy_source = html_show_copyright = False


def hide_private_constructors(app, what, name, thing, *_):
    """Users get these classes from functions, and never call them."""
    if what == "class" and not name.startswith("typicalcut.torch"):
        return "", None
    return None


def setup(app):
    app.connect("autodoc-process-signature", hide_private_constructors)
