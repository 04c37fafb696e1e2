"""What several default tests have in common."""
