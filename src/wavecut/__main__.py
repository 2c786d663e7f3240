from wavecut.app.cli.main import main

main()
