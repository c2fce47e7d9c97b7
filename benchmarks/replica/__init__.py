"""One replica of the router, which does all the work of each pod in a large cluster."""
