"""Public sources and exports, indexed into one table and fetched."""
