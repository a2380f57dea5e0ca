"""`python -m basketry` is the command line."""

from basketry.cli.main import main

raise SystemExit(main())
