"""Methods that another interpreter runs: R, or a Python with other packages."""
