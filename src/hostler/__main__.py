from hostler.cli import main

main()
