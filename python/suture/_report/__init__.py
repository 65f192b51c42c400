"""Turns the extension's journal into records, and records into text, JSON, HTML and Graphviz."""
