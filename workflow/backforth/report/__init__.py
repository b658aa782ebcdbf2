"""The report, and a verdict on each of the papers' findings."""
