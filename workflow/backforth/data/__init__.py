"""Downloading, reading, cleaning and mixing text."""
