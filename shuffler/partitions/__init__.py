"""How nodes are divided: who may own each, which should move, and the writes that move them."""
