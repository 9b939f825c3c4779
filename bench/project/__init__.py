"""Files that the benchmark copies into its scratch projects."""
