"""The sample file, and readers of tables."""
