"""What users and operators can do, once for the dashboard, the API and the coordinator."""
