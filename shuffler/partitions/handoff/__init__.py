"""How a node changes hands while its old owner may still be binding pods to it."""
