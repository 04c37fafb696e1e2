"""The tests of counts."""
