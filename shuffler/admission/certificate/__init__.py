"""The certificate that the router serves: from files, or one that looks after itself."""
