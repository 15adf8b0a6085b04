"""Results as users take them away: tables, plots, regions and pages."""
