from aotc.cli import main

raise SystemExit(main())
