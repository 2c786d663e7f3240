"""What every stage is built on: compilation, threads, checked images and run-length labels."""
