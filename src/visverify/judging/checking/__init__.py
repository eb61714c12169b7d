"""`visverify check`: put a user's real labels to a judge, and list the worst first."""
