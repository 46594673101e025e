"""The files that wattsweep writes, and readers of users' logs, tasks and tables."""
