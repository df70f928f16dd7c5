"""What views are made of: the `View` base, surfaces that show text safely, and small controls."""
