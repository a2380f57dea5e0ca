"""One module for each section of the report. `basketry.report.page.SECTIONS` lists them."""
