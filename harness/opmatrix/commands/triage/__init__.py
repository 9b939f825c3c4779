"""The `opmatrix triage` command, which groups failures by cause and can record them as known."""
