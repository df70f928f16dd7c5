"""What real rows look like, and the laws that they obey."""
