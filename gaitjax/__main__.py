import sys

from gaitjax.cli import command

if __name__ == "__main__":
    sys.exit(command())
