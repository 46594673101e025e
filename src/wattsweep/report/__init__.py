"""Figures, the HTML report and terminal tables."""
