import sys

from freeze_tool.cli.main import main

sys.exit(main())
