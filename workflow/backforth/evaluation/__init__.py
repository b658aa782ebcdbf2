"""Scoring system outputs by original language."""
