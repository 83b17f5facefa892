"""Figures as SVG. They are written directly, as importing a plotting library outlasts most reports."""
