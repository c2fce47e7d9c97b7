"""A record of the watches, and a judge of it that uses none of the product's rules."""
