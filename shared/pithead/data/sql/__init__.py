"""A user's SQL over datasets: what it may say, the tables that it sees, and the steps that run it."""
