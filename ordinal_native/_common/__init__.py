"""What every other folder uses: array types, warnings, and stable names for pickles."""
