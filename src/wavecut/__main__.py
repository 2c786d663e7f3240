from wavecut.app.cli import main

main()
