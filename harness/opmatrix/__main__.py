import sys

from opmatrix.commands import main

sys.exit(main())
