"""Build and score VisVerify-Bench: can a vision model catch annotation errors?"""
