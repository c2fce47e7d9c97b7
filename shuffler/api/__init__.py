"""What is stored in the API server, as frozen values."""
