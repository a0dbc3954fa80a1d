"""Every method and statistic. docs/architecture.md lists the packages, lowest first."""
