"""What a worker process knows of itself."""

# ruff: noqa: F401

from oarlock.frontend.loaders.workers import WorkerInfo, get_worker_info
