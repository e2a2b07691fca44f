from pytest_llmtrace.cli import main

raise SystemExit(main())
