"""Text and JSON for people and tools. It reads plans and outcomes, and selects nothing."""
