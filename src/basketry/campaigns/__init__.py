"""Who gets which offer: the chance of buying within its dates, caps and budgets, and control groups."""
