"""The HTML report: one file that needs no network, and shows its main parts without JavaScript."""
