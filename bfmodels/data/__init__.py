"""The one reader of users' columns, formulas, samples and statistics."""
