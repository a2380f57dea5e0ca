"""What a customer will buy again: signals from their history and from the shop, as of any cut."""
