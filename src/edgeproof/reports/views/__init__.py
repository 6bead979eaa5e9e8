"""What each report says: functions from a result, or from its document, to blocks."""
