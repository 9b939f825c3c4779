"""Records, merges and displays the results of runs. Nothing here selects or runs a case."""
