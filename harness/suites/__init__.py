"""The two suites: their grids of cases, and the data that each case is given."""
