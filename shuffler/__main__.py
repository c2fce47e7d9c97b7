"""`python -m shuffler`."""

from shuffler.cli import main

main(prog_name="shuffler")
