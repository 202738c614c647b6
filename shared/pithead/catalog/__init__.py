"""The record of datasets, jobs, schedules, models and users, in SQLite or PostgreSQL."""
