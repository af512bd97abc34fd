from taskwood.cli import main

main()
