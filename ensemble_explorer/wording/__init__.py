"""Results as sentences and table rows, for the API, commands, page and report alike."""
