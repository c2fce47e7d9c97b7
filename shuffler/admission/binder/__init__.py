"""The validating webhook that refuses a bind which another scheduler has made wrong."""
