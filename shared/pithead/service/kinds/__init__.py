"""The kinds of job. Each module has a spec, its work, and the ways to submit it. All are found by being here."""
