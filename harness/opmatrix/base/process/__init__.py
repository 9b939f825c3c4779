"""Child processes that can crash or hang without harm, and that never outlive their owner."""
