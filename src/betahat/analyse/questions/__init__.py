"""The numbers that a report needs beyond the fit's own."""
