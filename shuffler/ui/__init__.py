"""The read-only web page, and the JSON behind it."""
