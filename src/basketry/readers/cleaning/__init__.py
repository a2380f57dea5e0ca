"""From the columns of one long table to baskets of purchases, with a reason for each row that is left out."""
