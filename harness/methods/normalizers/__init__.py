"""The built-in normalisations, a file each."""
