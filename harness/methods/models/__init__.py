"""Statistical models and fits that several methods share."""
