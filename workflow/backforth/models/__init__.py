"""Vocabularies, training and translation."""
