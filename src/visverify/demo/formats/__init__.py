"""Writers of each upstream's files, with its quirks."""
