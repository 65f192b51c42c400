"""Renders reports and graphs in each of their formats. Nothing here is imported until it is needed."""
