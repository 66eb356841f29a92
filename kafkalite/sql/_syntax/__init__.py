"""From text to a syntax tree, and back. Nothing here knows what a name or a type means."""
