"""What passes through Redis: rounds, leases, heartbeats and Celery messages."""
