"""Queues, pipelines and the timeline. The runtime schedules them; this gives it threads and Python's objects."""
