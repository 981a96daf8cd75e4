from ci_bench.cli.main import main

main()
