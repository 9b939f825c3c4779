"""What every other package uses: errors, project paths, child processes and the cache's store."""
