from betahat.cli.main import main

main()
