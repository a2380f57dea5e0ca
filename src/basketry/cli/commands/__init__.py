"""One module for each command or small group. `basketry.cli.main.COMMANDS` lists them."""
