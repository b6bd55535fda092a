from mpiga.cli import main

main()
