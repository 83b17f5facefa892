"""Figures as SVG. They are written directly, since importing a plotting library alone takes a second."""
