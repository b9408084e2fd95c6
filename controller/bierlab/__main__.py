from bierlab.cli.main import main

main()
