"""What users hold: guides, matchers and bitmasks."""
