"""Product search: a catalogue and a query → the products that a shopper means."""
