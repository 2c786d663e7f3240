"""A local page for correcting an output folder. docs/architecture.md says how it keeps edits safe."""
