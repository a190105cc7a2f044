from promptwitness.cli import main

main()
