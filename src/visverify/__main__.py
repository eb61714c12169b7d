from visverify.cli import main

raise SystemExit(main())
