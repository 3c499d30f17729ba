"""The session behind the live page."""
