"""The ``radiomorph`` command: a thin shell over the Python API."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from radiomorph import __version__
from radiomorph.cli import adapting, classifying, predicting, surveying, training
from radiomorph.core.errors import RadiomorphError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="radiomorph", description="Classify radio galaxies as FRI, FRII, bent or compact."
    )
    parser.add_argument("--version", action="version", version=f"radiomorph {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (classifying, predicting, surveying, training, adapting):
        module.add_commands(commands)
    options = parser.parse_args(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a job's time limit is a Ctrl-C
    try:
        status = options.run(options) or 0
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (RadiomorphError, OSError) as error:
        print(f"radiomorph: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("radiomorph: stopped.", file=sys.stderr)
        return 128 + signal.SIGINT
    return status
