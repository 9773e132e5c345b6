import fastiter

project = "fastiter"
author = "the fastiter developers"
copyright = f"2027, {author}"
release = fastiter.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = f"{project} {release}"

default_role = "code"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the shapes, which say more
napoleon_use_ivar = True
autodoc_default_options = {"exclude-members": "set_fit_request, set_score_request"}
napoleon_use_param = False
suppress_warnings = ["ref.python"]  # a returned name, such as rss, can match two attributes
