"""The few helpers that every floor uses: errors, files, the terminal, secrets and statistics."""
