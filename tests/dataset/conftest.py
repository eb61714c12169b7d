from support.hub import hub, waits  # noqa: F401
