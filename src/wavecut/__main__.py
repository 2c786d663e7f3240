from wavecut.cli.app import main

main()
