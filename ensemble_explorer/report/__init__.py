"""The standalone HTML report, which the page and `write_report` both hand out."""
