"""The hardware of this machine or of a profile, and how a target is spelled. It knows no backend."""
