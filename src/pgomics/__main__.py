from pgomics.cli import main

main()
