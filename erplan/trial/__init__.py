"""From an analysis's keys to its checked patients: what the kinds of analysis share."""
