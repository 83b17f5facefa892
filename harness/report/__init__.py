"""Rankings for people: terminal, Markdown and CSV."""
