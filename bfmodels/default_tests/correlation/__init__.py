"""The test of a Pearson correlation (Ly, Verhagen and Wagenmakers 2016)."""
