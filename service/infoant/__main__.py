from infoant.cli import main

main(prog_name="infoant")
