"""The policy: from the file and the flags to the plugins that decide."""
