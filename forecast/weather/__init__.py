"""From station readings to daily weather at any location."""
