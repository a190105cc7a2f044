from promptwitness.cli.main import main

main()
