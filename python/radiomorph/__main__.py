import sys

from radiomorph.cli import main

sys.exit(main())
