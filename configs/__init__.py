"""One ml_collections file per experiment. `--config=NAME` loads NAME.py from here."""
