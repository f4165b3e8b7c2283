"""The numbers that plots draw, from passes over the rows."""
