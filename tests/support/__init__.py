"""What the tests share. None of it uses the product's client, so it can be trusted to check that client."""
