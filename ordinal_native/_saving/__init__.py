"""Model files, the records in files and pickles, and the formats of earlier releases."""
