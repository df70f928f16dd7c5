"""The tab for a whole table: advice for each row, or one setting for all."""
