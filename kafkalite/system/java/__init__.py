"""Java's numbers, dates and regular expressions as text, which SQL and Connect both follow.

Whatever cannot be read raises ValueError.
"""
