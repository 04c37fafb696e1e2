"""Tables, curves and averages of a comparison."""
