"""Logit given the number of events in each group, which removes the group effects exactly."""
