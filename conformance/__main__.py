from dsh_conformance.cli.main import main

main()
