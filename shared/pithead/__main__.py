from pithead.cli import main

main(prog_name="pithead")
