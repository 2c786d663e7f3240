"""What every stage is built on: compilation, threads, the pixel grid and a priority queue."""
