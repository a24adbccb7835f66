"""One loop, and a small task per objective."""
