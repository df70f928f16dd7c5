"""What every layer leans on: errors, compiling, atomic files, progress and numbers."""
