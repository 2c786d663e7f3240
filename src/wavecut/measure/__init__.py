"""The table of a label array's regions. `RegionGraph.table` and `regions.csv` both come from here."""
