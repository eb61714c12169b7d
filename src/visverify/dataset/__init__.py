"""The dataset on disk and on the Hub: its rows, shards, card, reading and publishing."""
