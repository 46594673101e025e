from wattsweep.cli import main

main()
