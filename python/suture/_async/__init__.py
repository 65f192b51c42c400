"""Implements queues, pipelines and the timeline.

The C++ runtime does the scheduling, and this package supplies the threads and holds the Python objects.
"""
