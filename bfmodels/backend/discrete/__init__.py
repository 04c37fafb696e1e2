"""Sum discrete parameters out of a log density, as far apart as its graph allows."""
