"""The default ANOVA of Rouder, Morey, Speckman and Province (2012), with random slopes."""
