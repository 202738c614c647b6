"""Pithead's coordinator and compute workers, on Celery."""
