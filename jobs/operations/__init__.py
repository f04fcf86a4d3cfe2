"""Running unattended: the schedule, delivery, health and logs."""
