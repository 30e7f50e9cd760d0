from fuzzymodels.cli import main

raise SystemExit(main())
