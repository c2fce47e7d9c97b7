"""Which nodes the members of a group should lend each other. No I/O and no clock."""
