"""Plans hand-written tests, with the rules that cases follow for duplicates, jobs and required targets."""
