"""What each of TVM's kinds of target means on a host. The planner imports these files, and not TVM."""
