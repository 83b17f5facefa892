"""``python -m harness`` is the ``scharness`` command."""

from harness.cli import main

raise SystemExit(main())
