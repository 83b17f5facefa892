"""Array routines that data, methods and metrics share."""
