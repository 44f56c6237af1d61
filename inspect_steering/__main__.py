from inspect_steering.cli import main

main()
