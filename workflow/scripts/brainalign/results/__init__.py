"""The stored format, and what `brainalign.load` returns."""
