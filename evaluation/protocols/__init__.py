"""The paper's Tables 2 and 3, and the measures of control, combat and drift."""
