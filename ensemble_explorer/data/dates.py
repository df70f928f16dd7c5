from ..model.date_parts import with_date_parts  # noqa: F401
