"""The typed study, and its jobs, keys and costs."""
