"""Find in the graph of a log density the variables that can be integrated out."""
