"""HTML reports and their figures. A result imports this package only when its report is requested."""
