"""Running a method over many photos, into a folder that a later run can take up."""
