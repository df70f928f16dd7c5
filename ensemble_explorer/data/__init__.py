"""Reading tables, and the descriptions that go with models."""
