"""Back-translation, forward translation and round-trip post-editing, scored by origin."""
